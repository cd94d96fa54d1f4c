#if canImport(FoundationXML)
  internal import Foundation
  internal import FoundationXML
#else
  import Foundation
#endif

/// The text in one of S3's XML documents.
struct XMLReply {
  /// The root element's name.
  fileprivate(set) var root: String = ""
  /// The root's children, by name.
  fileprivate(set) var fields: [String: String] = [:]
  /// For each `Contents` element of a listing, its children.
  fileprivate(set) var contents: [[String: String]] = []

  /// Nil unless the bytes are one whole document.
  init?(_ bytes: [UInt8]) {
    // While it completes an upload, S3 sends spaces to keep the connection alive.
    let document = bytes.drop { $0 <= UInt8(ascii: " ") }
    guard !document.isEmpty else { return nil }
    let (parser, reader) = (XMLParser(data: Data(document)), Reader())
    parser.delegate = reader
    guard parser.parse(), reader.isComplete else { return nil }
    self = reader.reply
  }

  fileprivate init() {}
}

private final class Reader: NSObject, XMLParserDelegate {
  var reply: XMLReply = XMLReply()
  var isComplete: Bool = false
  private var path: [String] = []
  private var text: String = ""

  func parser(
    _ parser: XMLParser, didStartElement name: String, namespaceURI: String?, qualifiedName: String?,
    attributes: [String: String]
  ) {
    path.append(name)
    text = ""
    if path.count == 1 { reply.root = name }
    if path.count == 2, name == "Contents" { reply.contents.append([:]) }
  }

  func parser(_ parser: XMLParser, foundCharacters characters: String) { text += characters }

  func parser(_ parser: XMLParser, didEndElement name: String, namespaceURI: String?, qualifiedName: String?) {
    if path.count == 2 { reply.fields[name] = text }
    if path.count == 3, path[1] == "Contents" { reply.contents[reply.contents.count - 1][name] = text }
    _ = path.popLast()
    isComplete = path.isEmpty
  }
}
