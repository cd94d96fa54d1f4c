// A nested container or a super encoder may be written to at any time until the `encode(to:)` that opened it returns.
// So it gets a node and a buffer of its own, whose bytes are spliced into its parent's when the parent finishes.

extension EncodingNode {
  /// What a node knows as the parent of nested nodes, and as one of them.
  struct Nesting {
    struct Child {
      /// Nil once its bytes have moved to `finished`.
      var node: EncodingNode?
      /// Where its bytes belong in the parent's output.
      let offset: Int
      var finishedRange: Range<Int> = 0..<0
    }

    var children: [Child] = []
    /// The positions in `children`, once there are too many to search.
    var positionsByName: [String: Int] = [:]
    var finished: RowEncoder.Output?
    /// Why a child could not be finished early.
    var failure: (any Error)?
    /// Holds the leased children of a record that is not itself leased.
    var fieldLease: EncodingLease?
    /// The node's own key and buffer, if it is nested.
    var key: (any CodingKey)?
    var output: RowEncoder.Output?
    /// Stands in for the children of a node that can take none.
    var closedNode: EncodingNode?
  }

  private static var searchedChildLimit: Int { 16 }
  private static var keptBufferBytes: Int { 4096 }

  /// The encoder for a field that is written later. Asking again gives the same one.
  func nestedField(_ key: some CodingKey, lease: EncodingLease?) -> ValueEncoder {
    if let existing = child(named: key.stringValue) {
      return ValueEncoder(node: existing, lease: existing.own.isLeased ? lease ?? own.nesting.fieldLease : nil)
    }
    // A node in the wrong state reports that when it finishes, and the encoder reports a limit.
    guard (try? beginField(key)) != nil else { return ValueEncoder(node: closedNode, lease: lease) }
    if own.nesting.children.count >= Self.searchedChildLimit {
      own.nesting.positionsByName[key.stringValue] = own.nesting.children.count
    }
    if lease == nil, let node = takePooledNode() { return ValueEncoder(node: adopt(node, at: key), lease: nil) }
    // The field may be asked for again, so its node lives as long as this one.
    let owner = lease ?? own.nesting.fieldLease ?? EncodingLease(outer: nil)
    if lease == nil { own.nesting.fieldLease = owner }
    return ValueEncoder(node: adopt(owner.addNode(of: encoder), at: key), lease: owner)
  }

  /// The encoder for an element that is written later.
  func nestedElement(lease: EncodingLease?) -> ValueEncoder {
    guard (try? beginElement()) != nil else { return ValueEncoder(node: closedNode, lease: lease) }
    let key = PathKey(index: own.elementCount)
    own.elementCount += 1
    if lease == nil, let node = takePooledNode() { return ValueEncoder(node: adopt(node, at: key), lease: nil) }
    let owner = EncodingLease(outer: lease)
    let node = owner.addNode(of: encoder)
    owner.element = (node, position: own.nesting.children.count)
    return ValueEncoder(node: adopt(node, at: key), lease: owner)
  }

  /// Takes the bytes of a child to which nobody can write any more, so that its node can go.
  fileprivate func finishEarly(_ child: EncodingNode, at position: Int) {
    let finished = own.nesting.finished ?? RowEncoder.Output(allocating: RowEncoder.OutputBuffer())
    own.nesting.finished = finished
    own.nesting.children[position].node = nil
    do {
      try child.finish()
      let (start, bytes) = (finished.pointee.bytes.count, child.output.pointee.bytes.bytes)
      encoder.discharge(child.output)
      try encoder.makeRoom(for: bytes.count, in: finished)
      try finished.pointee.bytes.append(bytes)
      own.nesting.children[position].finishedRange = start..<start + bytes.count
    } catch {
      if own.nesting.failure == nil { own.nesting.failure = error }
    }
    child.close()
  }

  @inline(never)
  func spliceNested() throws {
    if let failure = own.nesting.failure { throw failure }
    var extra = 0
    for child in own.nesting.children {
      try child.node?.finish()
      if let node = child.node { encoder.discharge(node.output) }
      extra += bytes(of: child).count
    }
    if let finished = own.nesting.finished { encoder.discharge(finished) }
    try encoder.makeRoom(for: extra, in: output)
    // From the back, so that each byte moves once.
    var end = output.pointee.bytes.count
    try output.pointee.bytes.insertGap(extra, at: end)
    for child in own.nesting.children.reversed() {
      let (following, inserted) = (output.pointee.bytes.bytes.slice(child.offset..<end), bytes(of: child))
      output.pointee.bytes.overwrite(at: child.offset + extra, with: following)
      extra -= inserted.count
      output.pointee.bytes.overwrite(at: child.offset + extra, with: inserted)
      end = child.offset
    }
  }

  func forgetNesting() {
    if let output = own.nesting.output {
      encoder.discharge(output)
      output.pointee.bytes.reset(keepingAtMost: Self.keptBufferBytes)
      own.nesting.key = nil
    }
    guard !own.nesting.children.isEmpty else { return }
    for child in own.nesting.children where child.node?.own.isLeased == true { child.node?.close() }
    if own.nesting.children.count > Self.searchedChildLimit { own.nesting.positionsByName = [:] }
    own.nesting.children.removeAll(keepingCapacity: own.nesting.children.count <= Self.searchedChildLimit)
    if let finished = own.nesting.finished.take() {
      encoder.discharge(finished)
      finished.destroy()
    }
    (own.nesting.failure, own.nesting.fieldLease) = (nil, nil)
  }

  /// Frees a leased node, which must be closed.
  fileprivate func destroy() {
    assert(own.isLeased && own.state == .closed)
    own.nesting.output?.destroy()
    own.nesting.closedNode?.pointer.destroy()
    pointer.destroy()
  }

  private func bytes(of child: Nesting.Child) -> RawBytes {
    child.node?.output.pointee.bytes.bytes ?? own.nesting.finished!.pointee.bytes.bytes.slice(child.finishedRange)
  }

  private func child(named name: @autoclosure () -> String) -> EncodingNode? {
    guard !own.nesting.children.isEmpty, case .record = own.state else { return nil }
    let name = name()
    if let position = own.nesting.positionsByName[name] { return own.nesting.children[position].node }
    return own.nesting.children.prefix(Self.searchedChildLimit).first { $0.node?.own.nesting.key?.stringValue == name }?
      .node
  }

  /// A node that is the caller's until the innermost frame ends.
  private func takePooledNode() -> EncodingNode? {
    guard encoder.own.pooledContainerCount < CoderPool.pooledContainerLimit else { return nil }
    encoder.own.pooledContainerCount += 1
    encoder.own.top = encoder.own.top.next
    return encoder.own.top
  }

  private func adopt(_ node: EncodingNode, at key: some CodingKey) -> EncodingNode {
    let nodeOutput = node.own.nesting.output ?? RowEncoder.Output(allocating: RowEncoder.OutputBuffer())
    node.begin(output: nodeOutput, parent: self, isRow: false)
    (node.own.nesting.output, node.own.nesting.key, node.own.isUnusual) = (nodeOutput, key, true)
    own.isUnusual = true
    own.nesting.children.append(Nesting.Child(node: node, offset: output.pointee.bytes.count))
    return node
  }

  private var closedNode: EncodingNode {
    if case .closed = own.state { return self }
    let node = own.nesting.closedNode ?? EncodingNode(encoder: encoder, isLeased: own.isLeased)
    own.nesting.closedNode = node
    return node
  }
}

/// Owns nested nodes for as long as the user holds a container of any of them.
///
/// An element of a list has a lease of its own, which its fields share. When the user lets go, the element is finished
/// at once, so a loop that opens a million containers needs a few nodes. A lease that outlives its row finds its nodes
/// closed, and then touches nothing but them, so any thread may release it.
final class EncodingLease {
  fileprivate var element: (node: EncodingNode, position: Int)?
  private var firstNode: EncodingNode?
  /// Keeps the list alive.
  private let outer: EncodingLease?

  fileprivate init(outer: EncodingLease?) { self.outer = outer }

  deinit {
    var encoder: RowEncoder?
    if let element, let parent = element.node.own.parent {
      parent.finishEarly(element.node, at: element.position)
      encoder = parent.encoder
    }
    while let node = firstNode {
      firstNode = node.own.next
      if let encoder, encoder.own.spareNodes.count < CoderPool.spareNodeLimit {
        encoder.own.spareNodes.append(node)
      } else {
        node.destroy()
      }
    }
  }

  fileprivate func addNode(of encoder: RowEncoder) -> EncodingNode {
    let node = encoder.own.spareNodes.popLast() ?? EncodingNode(encoder: encoder, isLeased: true)
    (node.own.next, firstNode) = (firstNode, node)
    return node
  }
}
