/// Brings a search index up to the rows of one transaction, in bounded memory. Give it each row at most once.
final class SearchWriter {
  /// When changes are written out.
  struct Batch {
    /// Those of postings, once they take this much memory, or one term could have this many.
    var postingBytes: Int = 8 << 20
    var documentCount: Int = 128 << 10
    /// Those of documents gain little by a larger batch.
    var documentBytes: Int = 256 << 10
  }

  private let batch: Batch
  private let index: SearchIndex
  private let list: WordList
  private let documents: DocumentChanges
  @exclusivity(unchecked) private var totals: SearchIndex.Totals
  @exclusivity(unchecked) private var postings: PostingChanges
  /// How many documents `postings` has been given.
  @exclusivity(unchecked) private var unwrittenCount: Int = 0
  @exclusivity(unchecked) private var scratch: ByteBuffer = ByteBuffer()

  init(_ index: SearchIndex, view: StoreView, batch: Batch = Batch()) throws {
    self.index = index
    self.batch = batch
    list = WordList(stemming: index.rule.stemming)
    documents = DocumentChanges(index)
    totals = try index.totals(in: view)
    postings = PostingChanges(propertyCount: index.rule.weights.count)
  }

  /// `old` is the row as it is indexed, and `new` what it becomes. Nil stands for no row.
  func replace(_ old: Bytes?, with new: Bytes?, idKey: Bytes, in transaction: inout Transaction) throws {
    if let old, let new, try index.definition.hasSameStoredValues(in: old, and: new) { return }
    let document: Int
    if old != nil {
      guard let known = try index.document(for: idKey, in: transaction.view()), known < totals.nextDocument else {
        throw VarveError.damagedSearchIndex
      }
      document = known
    } else {
      guard totals.nextDocument < SearchIndex.documentLimit else {
        throw VarveError(
          .tooLarge, "A search index has run out of numbers. Remove the `.fullText` rule for one launch to renew it.")
      }
      document = totals.nextDocument
      totals.nextDocument += 1
    }
    let oldLength = try old.map { try addTerms(of: $0, document: document, isOld: true) } ?? 0
    let length = try new.map { try addTerms(of: $0, document: document, isOld: false) } ?? 0
    // A computed property that breaks its promise can give other words now than it gave then.
    totals.wordCount = max(0, totals.wordCount + length - oldLength)
    totals.documentCount += (new == nil ? 0 : 1) - (old == nil ? 0 : 1)
    try documents.add(
      old == nil ? .insert : new == nil ? .delete : .edit, document: document, idKey: idKey, length: length)
    unwrittenCount += 1
    if postings.byteCount > batch.postingBytes || unwrittenCount == batch.documentCount {
      try flush(to: &transaction)
    } else if documents.byteCount > batch.documentBytes {
      try documents.write(in: &transaction)
    }
  }

  /// Must be called after the last row.
  func flush(to transaction: inout Transaction) throws {
    guard exchange(&unwrittenCount, with: 0) > 0 else { return }
    try documents.write(in: &transaction)
    let editor = PageEditor(keyspace: index.keyspace)
    try postings.write(with: editor, in: &transaction)
    try editor.finish(in: &transaction)
    postings = PostingChanges(propertyCount: index.rule.weights.count)
    scratch.removeAll()
    for number in [totals.nextDocument, totals.documentCount, totals.wordCount] { try scratch.append(number: number) }
    try transaction.put([SearchIndex.Prefix.totals], scratch.array, in: index.keyspace)
  }

  /// Returns the number of words.
  private func addTerms(of row: Bytes, document: Int, isOld: Bool) throws -> Int {
    let (list, postings) = (list, postings)
    var length = 0
    try index.definition.forEachText(ofRow: row) { property, text in
      try list.read(text)
      length += list.words.count
      try list.forEachTerm(scratch: &scratch) {
        try postings.add($0, document: document, property: property, isOld: isOld)
      }
    }
    return length
  }
}
