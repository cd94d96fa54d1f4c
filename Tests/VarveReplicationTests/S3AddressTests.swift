import Testing
import VarveEngine

@testable import VarveReplication

/// These only make text. No request is sent.
struct S3AddressTests {
  private let environment = [
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1/", "AWS_REGION": "north", "AWS_ACCESS_KEY_ID": "the-id",
    "AWS_SECRET_ACCESS_KEY": "the-secret", "AWS_SESSION_TOKEN": "the-token",
  ]

  private func address(_ url: String = "s3://bucket/p", changing changes: [String: String] = [:]) throws -> S3Address {
    try S3Address(url, endpoint: nil, region: nil, credentials: nil, environment: environment.merging(changes) { $1 })
  }

  @Test func argumentsComeBeforeTheEnvironment() throws {
    let found = try address()
    #expect(found.bucketURL == "http://127.0.0.1:1/bucket" && found.region == "north")
    #expect(found.credentials.secret == "the-secret" && found.credentials.sessionToken == "the-token")
    let given = try S3Address(
      "s3://bucket", endpoint: "http://127.0.0.1:2", region: "south", credentials: .init(keyID: "a", secret: "b"),
      environment: environment)
    #expect(given.bucketURL == "http://127.0.0.1:2/bucket" && given.region == "south" && given.prefix == "")
    #expect(given.credentials.keyID == "a" && given.credentials.sessionToken == nil)
  }

  @Test func aURLIsInCanonicalForm() throws {
    let found = try address("s3://bucket//a b+c=d:é/")
    #expect(found.name == "s3://bucket/a b+c=d:é")
    #expect(
      found.url(of: "log/1", query: ["uploads": "", "prefix": "a/b~"])
        == "http://127.0.0.1:1/bucket/a%20b%2Bc%3Dd%3A%C3%A9/log/1?prefix=a%2Fb~&uploads=")
  }

  @Test func mistakesAreNamedWithoutQuotingSecrets() {
    let mistakes: [(url: String, changes: [String: String], words: String)] = [
      ("bucket/p", [:], "s3://bucket/prefix"), ("s3://", [:], "s3://bucket/prefix"),
      ("s3://the-id:the-secret@bucket/p", [:], "s3://bucket/prefix"), ("s3://bucket/a/../b", [:], "'..'"),
      ("s3://bucket/" + String(repeating: "p", count: 900), [:], "900 bytes"),
      ("s3://bucket", ["AWS_ENDPOINT_URL": "http://the-id:the-secret@127.0.0.1"], "no credentials"),
      ("s3://bucket", ["AWS_ENDPOINT_URL": "127.0.0.1:1"], "https://host"),
      ("s3://bucket", ["AWS_ENDPOINT_URL": "", "AWS_REGION": ""], "AWS_REGION"),
      ("s3://bucket", ["AWS_REGION": "a:b"], "region"),
      ("s3://bucket", ["AWS_SECRET_ACCESS_KEY": ""], "AWS_SECRET_ACCESS_KEY"),
      ("s3://bucket", ["AWS_SECRET_ACCESS_KEY": "the-secret\r"], "line break"),
      ("s3://bucket", ["AWS_SESSION_TOKEN": "the-token\r\nHost: x"], "line break"),
    ]
    for (url, changes, words) in mistakes {
      let text = #expect(throws: VarveError.self) { try address(url, changing: changes) }?.description ?? ""
      #expect(text.contains(words) && !text.contains("the-"), "\(text)")
    }
  }

  @Test func printingALocationShowsNoCredentials() {
    let credentials = Replica.Credentials(
      accessKeyID: "the-id", secretAccessKey: "the-secret", sessionToken: "the-token")
    let location = Replica.Location.s3("s3://bucket", endpoint: "http://127.0.0.1:1", credentials: credentials)
    var text = "\(location) \(String(reflecting: location)) \(credentials)"
    dump(location, to: &text)
    #expect(text.contains("s3://bucket") && !text.contains("the-"))
  }

  @Test func aReplyIsReadOnlyIfItIsWhole() {
    let text = "  <?xml version=\"1.0\"?><List><Next>a&amp;b</Next><Contents><Key>k</Key></Contents></List>"
    let reply = XMLReply(Array(text.utf8))
    #expect(reply?.root == "List" && reply?.fields["Next"] == "a&b" && reply?.contents == [["Key": "k"]])
    #expect(XMLReply(Array(text.utf8.dropLast(7))) == nil && XMLReply([0xFF, 0]) == nil)
  }
}
