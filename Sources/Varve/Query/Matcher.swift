/// A filter made ready for one run on one thread: its tests in a list, each with where to go on either outcome.
final class Matcher {
  /// Counts no references, and is valid for as long as its matcher.
  struct Program {
    fileprivate let steps: UnsafeMutablePointer<Step>?
    fileprivate let first: Int

    static var everything: Program { Program(steps: nil, first: Step.accept) }

    /// Nil unless the first step is a term that every match passes.
    var screen: RowScreen? {
      guard first >= 0, let step = steps?[first], step.ifFalse == Step.reject else { return nil }
      return step.term?.takeUnretainedValue().screen
    }

    @inline(__always)
    func matches(_ idKey: Bytes, at cursor: RowCursor) throws -> Bool {
      var next = first
      while next >= 0 {
        let step = steps.unsafelyUnwrapped[next]
        let holds =
          if let term = step.term {
            try term.borrow { try $0.matches(cursor) }
          } else {
            try step.other?.takeUnretainedValue().holds(idKey, cursor) ?? false
          }
        next = holds ? step.ifTrue : step.ifFalse
      }
      return next == Step.accept
    }
  }

  fileprivate struct Step {
    static var accept: Int { -1 }
    static var reject: Int { -2 }
    /// While compiling, stands for the first step of the operand to the right, which is not known yet.
    static var rightOperand: Int { -3 }

    var term: Unmanaged<TermMatcher>?
    var other: Unmanaged<RowTest>?
    let ifTrue: Int
    let ifFalse: Int
  }

  let program: Program
  /// Whether any part must decode every row that it sees.
  let decodesRows: Bool
  /// Owns what the steps point at.
  private let tests: [AnyObject]

  /// `subqueries` may be nil only for a filter that has none.
  init(_ filter: FilterNode, source: RowSource, subqueries: Subqueries?) throws {
    var (steps, tests, decodesRows): ([Step], [AnyObject], Bool) = ([], [], false)
    // Operands are compiled from right to left, so the first step of one is always the last step added for it.
    var waiting: [(node: FilterNode, ifTrue: Int, ifFalse: Int)] = []
    var next: (node: FilterNode, ifTrue: Int, ifFalse: Int)? = (filter, Step.accept, Step.reject)
    while let item = next.take() ?? waiting.popLast() {
      let ifTrue = item.ifTrue == Step.rightOperand ? steps.count - 1 : item.ifTrue
      let ifFalse = item.ifFalse == Step.rightOperand ? steps.count - 1 : item.ifFalse
      func add(_ test: RowTest) {
        tests.append(test)
        steps.append(Step(other: .passUnretained(test), ifTrue: ifTrue, ifFalse: ifFalse))
      }
      switch item.node.kind {
      case .and(let left, let right):
        waiting.append((left, Step.rightOperand, ifFalse))
        next = (right, ifTrue, ifFalse)
      case .or(let left, let right):
        waiting.append((left, ifTrue, Step.rightOperand))
        next = (right, ifTrue, ifFalse)
      case .not(let operand):
        next = (operand, ifFalse, ifTrue)
      case .term(let term):
        let test = try TermMatcher(term, source: source)
        tests.append(test)
        steps.append(Step(term: .passUnretained(test), ifTrue: ifTrue, ifFalse: ifFalse))
        decodesRows = decodesRows || test.isComputed
      case .closure(let body):
        add(RowTest { try body($1.boxedObject()) })
        decodesRows = true
      case .relation(let relation):
        let matcher = try (subqueries ?? Subqueries()).matcher(for: relation, in: source)
        add(RowTest(matcher.matches))
        decodesRows = decodesRows || matcher.decodesRows
      case .search(let search):
        let matcher = try (subqueries ?? Subqueries()).matcher(for: search, in: source)
        add(RowTest { try matcher.matches($1.row) })
      case .refused:
        preconditionFailure("A request is prepared before it runs, which refuses this filter.")
      }
    }
    program = Program(steps: .allocate(capacity: steps.count), first: steps.count - 1)
    program.steps?.initialize(from: steps, count: steps.count)
    self.tests = tests
    self.decodesRows = decodesRows
  }

  deinit { program.steps?.deallocate() }
}

/// A step that is not a term.
private final class RowTest {
  let holds: (_ idKey: Bytes, RowCursor) throws -> Bool

  init(_ holds: @escaping (_ idKey: Bytes, RowCursor) throws -> Bool) { self.holds = holds }
}

extension RowSource {
  func makeCursor() -> RowCursor { RowCursor(codec: table.codec, type: table.model.type) }
}
