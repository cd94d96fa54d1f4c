// What Apple's Foundation has, and Linux keeps in FoundationXML.
import Foundation

public protocol XMLParserDelegate: AnyObject {}

public final class XMLParser {
  public init(data: Data) {}
  public unowned(unsafe) var delegate: (any XMLParserDelegate)?
  public func parse() -> Bool { fatalError() }
}
