/// Collects what becomes of documents, apart from their words: their lengths, and which id has which number.
/// One thread uses it.
final class DocumentChanges {
  enum Kind {
    case insert, edit, delete
  }

  private struct Change {
    let document: Int
    let length: Int
    /// Where the term of its id lies in `terms`.
    let term: Range<Int>
    let kind: Kind
  }

  private let index: SearchIndex
  @exclusivity(unchecked) private var changes: [Change] = []
  @exclusivity(unchecked) private var terms: ByteBuffer = ByteBuffer()

  init(_ index: SearchIndex) { self.index = index }

  var byteCount: Int { MemoryLayout<Change>.stride &* changes.count &+ terms.count }

  /// A deleted document has no length.
  func add(_ kind: Kind, document: Int, idKey: Bytes, length: Int) throws {
    let start = terms.count
    try terms.append(SearchIndex.TermMark.id)
    try terms.append(idKey)
    changes.append(Change(document: document, length: length, term: start..<terms.count, kind: kind))
  }

  /// Writes the changes, and forgets them.
  func write(in transaction: inout Transaction) throws {
    var idChanges = changes.filter { $0.kind != .edit }
    try writePostings(of: &idChanges, in: &transaction)
    changes.sort { $0.document < $1.document }
    idChanges.sort { $0.document < $1.document }

    let table = DocumentTable(index)
    try rewriteBlocks(SearchIndex.Prefix.lengths, size: SearchIndex.lengthsPerBlock, for: changes, in: &transaction) {
      document, change, view, block in
      let length = try change?.length ?? table.length(of: document, in: view)
      try block.append(littleEndian: UInt64(length), byteCount: 4)
      return length > 0
    }
    var previous = ByteBuffer()
    try rewriteBlocks(SearchIndex.Prefix.ids, size: SearchIndex.idsPerBlock, for: idChanges, in: &transaction) {
      document, change, view, block in
      let idKey =
        if let change {
          terms.bytes.slice(change.kind == .delete ? 0..<0 : change.term.dropFirst())
        } else {
          try table.idKey(of: document, in: view)
        }
      if block.count == 0 { previous.removeAll() }
      try block.append(string: idKey, after: previous.bytes)
      previous.removeAll()
      try previous.append(idKey)
      return !idKey.isEmpty
    }
    changes.removeAll(keepingCapacity: true)
    terms.removeAll()
  }

  private func writePostings(of changes: inout [Change], in transaction: inout Transaction) throws {
    let terms = terms.bytes
    changes.sort { terms.slice($0.term).order(comparedTo: terms.slice($1.term)) < 0 }
    let editor = PageEditor(keyspace: index.keyspace)
    var once = ByteBuffer()
    try once.append(lastCount: 1, in: 0, of: index.rule.weights.count)
    for change in changes {
      editor.begin(terms.slice(change.term))
      try editor.set(
        document: change.document, counts: once.bytes.slice(0..<(change.kind == .delete ? 0 : once.count)),
        in: &transaction)
    }
    try editor.finish(in: &transaction)
    extendLifetime(once)
  }

  /// `append` adds one document to a block, and returns whether it has a value. A block ends with its last value.
  @inline(__always)
  private func rewriteBlocks(
    _ prefix: UInt8, size: Int, for changes: [Change], in transaction: inout Transaction,
    append: (_ document: Int, Change?, StoreView, inout ByteBuffer) throws -> Bool
  ) throws {
    var next = 0
    var block = ByteBuffer()
    while next < changes.count {
      let (number, view) = (changes[next].document / size, try transaction.view())
      var usedCount = 0
      block.removeAll()
      for document in number * size..<(number + 1) * size {
        let change = next < changes.count && changes[next].document == document ? changes[next] : nil
        if change != nil { next += 1 }
        if try append(document, change, view, &block) { usedCount = block.count }
      }
      try SearchIndex.blockKey(prefix, number: number).withUnsafeBytes { key in
        guard usedCount > 0 else { return try transaction.delete(key: key, in: index.keyspace) }
        try transaction.put(key: key, value: block.bytes.slice(0..<usedCount), in: index.keyspace)
      }
    }
  }
}
