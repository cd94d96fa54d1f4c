import Foundation
import Testing
import Varve

@testable import varvectl

@Suite struct ImportTests {
  let sandbox: Sandbox

  init() throws { sandbox = try Sandbox() }

  @Test(arguments: ["", "--csv", "| sed '1s/^/[/; $!s/$/,/; $s/$/]/'"])
  func whatExportWritesImportReadsBack(form: String) throws {
    try sandbox.makeShop(ids: 1...120)
    // This store's objects show each kind of value, but few of them are in its schema.
    try sandbox.makeShop("other", ids: 1...60)
    try sandbox.succeed("varvectl export s Product \(form) >file")
    #expect(try sandbox.succeed("varvectl import s Product file").lines == ["0 added, 0 updated, 120 unchanged."])
    #expect(try sandbox.succeed("varvectl import other Product file").lines == ["60 added, 0 updated, 60 unchanged."])
    #expect(try sandbox.products(in: "other") == (1...120).map(Product.sample))
    try sandbox.succeed("varvectl diff s other")
  }

  @Test func everyDateReadsBackExactly() {
    var seconds = 0.3
    for step in 1...2000 {
      seconds = (seconds * 1.37 + Double(step)).truncatingRemainder(dividingBy: 6e10)
      for date in [
        Date(timeIntervalSinceReferenceDate: step % 2 == 0 ? seconds : -seconds), Date(timeIntervalSince1970: seconds),
      ] {
        #expect(date.exactText.flatMap(Date.init(text:)) == date)
      }
    }
    #expect(Date(timeIntervalSince1970: 1_700_000_000.123).exactText == "2023-11-14T22:13:20.123000Z")
    #expect(Date(text: "2023-11-14 23:43:20+01:30") == Date(timeIntervalSince1970: 1_700_000_000))
  }

  @Test func oneFieldOfOneObjectCanBeMended() throws {
    try sandbox.makeShop()
    let mend = #"echo '{"id": 7, "year": 1066, "tags": ["x"]}' | varvectl import s Product -"#
    #expect(try sandbox.run(mend + " --dry-run").lines == ["0 added, 1 updated, 0 unchanged."])
    var expected = (1...60).map(Product.sample)
    #expect(try sandbox.products() == expected)
    try sandbox.succeed(mend)
    (expected[6].year, expected[6].tags) = (1066, ["x"])
    #expect(try sandbox.products() == expected)
  }

  @Test func filesAsPeopleSaveThemGiveTheSameObjects() throws {
    let clean =
      "id,name,note,price,isSold,added\n1,\"é, \"\"b\"\"\nc\",,12.5,true,2024-03-01T00:00:00Z\n2,x,y,1200,false,2024-03-01T10:30:00Z\n"
    let windows = clean.replacingOccurrences(of: "\n", with: "\r\n")
    var files = [
      clean, "\u{FEFF}" + windows + "\u{1A}", clean.replacingOccurrences(of: "\n", with: "\r"),
      String(clean.dropLast()),
      "id, name, note, price, isSold, added\n1, \"é, \"\"b\"\"\nc\", , 12.5, true, 2024-03-01\n2, x, y, 1200, false, 2024-03-01 10:30\n",
      "Stock list,,\n\n" + clean + ",,,,,\n\n",
      "sep=;\n ID ;Name;Note;Price;is sold;Added;\n1.0;\"é, \"\"b\"\"\nc\";;12,5;TRUE;2024-03-01;\n 2 ;x;y;1.2E3;No;2024-03-01 10:30;\n",
      "added\tid\tname\tnote\tprice\tisSold\n2024-03-01\t1\t\"é, \"\"b\"\"\nc\"\t\t12.50\t1\n2024-03-01T11:30+01:00\t2\tx\ty\t1200\t0\n",
      #""id","name","note","price","isSold","added"\#n"1","é, ""b""\#nc","","12.5","true","2024-03-01"\#n"2","x","y","1200","false","2024-03-01 10:30:00""#,
      #"{\#n  "id": 1, "name": "é, \"b\"\nc", "note": null,\#n  "price": 12.5, "isSold": true, "added": "2024-03-01"\#n}\#n\#n"#
        + #"{"id":"2","name":"x","note":"y","price":"1200","isSold":false,"added":"2024-03-01T10:30:00.000Z"}"#,
      #"[ { "id": 1, "name": "é, \"b\"\nc", "note": null,\#n  "price": 12.5, "isSold": true, "added": "2024-03-01"\#n }, "#
        + #"{"id":2,"name":"x","note":"y","price":1200,"isSold":false,"added":"2024-03-01T10:30:00Z"}\#n]\#n"#,
    ].map { Data($0.utf8) }
    files += try [windows, "\u{FEFF}" + windows].map { try #require($0.data(using: .utf16LittleEndian)) }
    var expected = (1...3).map(Product.sample)
    (expected[0].name, expected[0].note, expected[0].price, expected[0].isSold) = ("é, \"b\"\nc", nil, 12.5, true)
    (expected[1].name, expected[1].note, expected[1].price, expected[1].isSold) = ("x", "y", 1200, false)
    expected[0].added = Date(timeIntervalSince1970: 1_709_251_200)
    expected[1].added = expected[0].added + 37_800
    for (number, file) in files.enumerated() {
      try sandbox.makeShop("s\(number)", ids: 1...3)
      try sandbox.succeed(#"echo '{"id": 1, "note": "old"}' | varvectl import s\#(number) Product -"#)
      try sandbox.write(file, to: "file")
      let outcome = try sandbox.run("varvectl import s\(number) Product file")
      #expect(
        try outcome.status == 0 && sandbox.products(in: "s\(number)") == expected, "file \(number): \(outcome.error)")
    }
  }

  @Test func bracesQuotesAndBackslashesInTextDoNotEndAnObject() throws {
    try sandbox.makeShop(ids: 1...2)
    try sandbox.write(#"[{"id":1,"name":"}\"]{\\"},{"id":2,"name":"{"}]"#.utf8, to: "file")
    try sandbox.succeed("varvectl import s Product file")
    #expect(try sandbox.products().map(\.name) == [#"}"]{\"#, "{"])
  }

  @Test func aBadFileIsRefusedWithItsLineAndChangesNothing() throws {
    try sandbox.makeShop()
    let csv = "id,name,year,price,added\n1,good,1,1,2024-01-01\n"
    let json = #"{"id":1,"name":"good"}"# + "\n\n"
    for (file, message) in [
      (csv + "2,a,40000,1,2024-01-01", "line 3: year needs a whole number in plain digits that fits Int16"),
      (csv + "2,a,1.000,1,2024-01-01", "line 3: year needs"),
      (csv + "2,a,,1,2024-01-01", "line 3: year cannot be null"),
      (csv + "2,a,1,\"1,234\",2024-01-01", "line 3: price needs a number"),
      (csv + "2,a,1,1,01/02/2024", "line 3: added needs a date"),
      (csv + "2,a,1,1,2023-02-30", "line 3: added needs a date"),
      (csv + "2,a,b,1,1,2024-01-01", "line 3: cell 6 is under no field"),
      (csv + "2,a", "line 3: it has 2 cells"), (csv + "2,\"a\n\n", "line 3: a double quote opens a cell"),
      (csv + "2,\"a\"b\",1,1,2024-01-01", "line 3: cell 2 goes on"),
      (csv + "1,b,1,1,2024-01-01", "line 3: Product 1 is also at line 2"),
      (csv + "99,a,1,1,2024-01-01", "line 3: similar is missing"),
      ("id,nmae\n1,a", "line 1: Product has no field 'nmae'. Did you mean 'name'?"),
      ("id,name,Name\n", "line 1: two columns"), ("1,a\n2,b", "line 1: it is neither JSON nor CSV"),
      ("\n", "line 1: it is empty"),
      (json + #"{"id":2,"name":5}"#, "line 3: name needs a string"),
      (json + #"{"id":2,"#, "line 3: the object that starts here is not closed"),
      (json + #"{"id":2,"name":"a}\#n{"id":3}"#, "line 3: the object that starts here is not closed"),
      (
        #"[{"id":1},\#n{\#n"id":2,\#n"weight":NaN}]"#, "line 2, object 2: the object that starts here is not valid JSON"
      ),
      (#"[{\#n"id":1},\#n{"id":2}"#, "line 3: the array has no closing ']'"),
      (#"[{\#n"id":1}, 7]"#, "line 2: expected an object, and found '7]'"),
      ("id;price\n1;2,5\n2;1.234", "line 3: price has '1.234', whose point could part thousands. Write 1234 or 1.2340"),
      (json + #"{"name":"a"}"#, "line 3: id is missing"), (json + "7", "line 3: expected an object"),
      (json + #"{"id":2,"color":"blue"}"#, "line 3: color needs one of"),
      (json + #"{"id":2,"added":1700000000}"#, "line 3: added needs a date"),
      (json + #"{"id":2,"size":{"unit":"m"}}"#, "line 3: size.width is missing"),
      (json + #"{"id":2,"offer":{"loan":{}}}"#, "line 3: offer needs one case"),
      (json + #"{"id":2,"similar":[1,99]}"#, "line 3: The similar of Product 2 refers to Product 99"),
      (#"[{"id":1,"name":"good"},{"id":2,"isSold":"perhaps"}]"#, "line 1, object 2: isSold needs true or false"),
    ] {
      try sandbox.write(file.utf8, to: "file")
      try sandbox.refuse("varvectl import s Product file", 3, "file, " + message)
    }
    try sandbox.write(Array((csv + "2,caf").utf8) + [0xE9] + ",1,1,2024-01-01".utf8, to: "file")
    try sandbox.refuse("varvectl import s Product file", 3, "line 3: it is not UTF-8")
  }

  @Test func uniqueRulesAreJudgedOnTheWholeFile() throws {
    try sandbox.makeShop()
    try sandbox.refuse(
      "printf 'id,name\\nzed,ACME' | varvectl import s Maker -", 3,
      "line 2: Maker zed and Maker acme have the same name")
    try sandbox.succeed("printf 'id,name\\nzed,ACME\\nacme,Other' | varvectl import s Maker -")
    #expect(try sandbox.products().count == 60)
  }

  @Test func removalFollowsTheDeleteRules() throws {
    try sandbox.makeShop()
    try sandbox.makeShop("byApp")
    #expect(
      try sandbox.succeed("varvectl remove s Maker acme && varvectl remove s Product 1 --json").lines == [
        "1 Maker removed.", "30 Product updated, to refer to it no more.",
        #"{"removed":{"Product":1},"nullified":{"Product":58}}"#,
      ])
    let app = try sandbox.openShop("byApp")
    try app.write { _ = try $0.delete(Maker.self, id: "acme") && $0.delete(Product.self, id: 1) }
    try app.close()
    #expect(try sandbox.products() == sandbox.products(in: "byApp"))
    try sandbox.refuse("varvectl remove s Product 1", 1, "no Product with the id '1'")
  }

  struct Folder: Entity {
    var id: Int
    var parent: Int?
    var name: String
    var initial: String { String(name.prefix(1)) }

    static var rules: [Rule<Self>] {
      [.reference(\.parent, to: Folder.self, onDelete: .cascade), .index(\.initial, \.name, named: "initial")]
    }
  }

  struct Pin: Entity {
    var id = ObjectID<Pin>()
    var folder: Int

    static var rules: [Rule<Self>] { [.reference(\.folder, to: Folder.self), .check("positive") { $0.folder > 0 }] }
  }

  struct Label: Entity {
    var id = ObjectID<Label>()
    var link: URL
  }

  @Test func whatOnlyTheAppCanKeepRightIsRefusedButCanBeRemoved() throws {
    let entities: [any Entity.Type] = [Folder.self, Pin.self, Label.self]
    var app = try ObjectStore(path: sandbox.path("s"), entities: entities)
    let pin = Pin(folder: 3)
    try app.write { context in
      let long = String(repeating: "n", count: 600)
      try context.insert(
        contentsOf: [(1, 3), (2, 1), (3, 2), (4, nil)].map { Folder(id: $0, parent: $1, name: $0 == 2 ? long : "a") })
      try context.insert(pin)
    }
    try app.close()
    try sandbox.refuse(
      "echo '{}' | varvectl import s Folder -", 3, "only the app can make the entries of its index initial")
    try sandbox.refuse("echo '{}' | varvectl import s Pin -", 3, "it has the check \"positive\"")
    try sandbox.refuse("echo '{}' | varvectl import s Label -", 3, "Save one from the app first")
    try sandbox.refuse(
      "varvectl remove s Folder 1", 3, "Folder 3 cannot be deleted, because the folder of Pin \(pin.id)")
    #expect(
      try sandbox.succeed("varvectl remove s Pin \(pin.id) && varvectl remove s Folder 1").lines.last
        == "3 Folder removed.")
    app = try ObjectStore(path: sandbox.path("s"), entities: entities)
    #expect(try app.verify().isIntact && app.read { try $0.fetch(Folder.all).map(\.id) } == [4])
  }

  @Test func editsReachHistoryAndSearch() throws {
    struct Note: Entity {
      var id: Int
      var text: String

      static var rules: [Rule<Self>] { [.fullText(\.text)] }
    }
    var app = try ObjectStore(path: sandbox.path("s"), entities: [Note.self])
    try app.setHistory(.keep(for: .seconds(3600), upToBytes: 1 << 20))
    try app.write { try $0.insert(contentsOf: (1...3).map { Note(id: $0, text: "red apple") }) }
    for (command, expected) in [
      (#"echo '{"id": 1, "text": "green pear"}' | varvectl import s Note -"#, [2, 3]),
      ("varvectl remove s Note 2", [3]),
    ] {
      let token = try app.historyToken()
      try app.close()
      try sandbox.succeed(command)
      app = try ObjectStore(path: sandbox.path("s"), entities: [Note.self])
      #expect(try app.read { try $0.fetch(Note.where(.search(.allWords("apple")))).map(\.id) } == expected)
      #expect(try app.history(after: token).flatMap { try $0.changes(of: Note.self) }.map(\.old?.text) == ["red apple"])
      #expect(try app.verify().isIntact)
    }
  }

  @Test func anAppThatSharesItsStoreSeesAnImportWhileItRuns() throws {
    try sandbox.makeShop(ids: 1...3)
    var options = ObjectStore.Options()
    options.storage.isShared = true
    let app = try ObjectStore(path: sandbox.path("s"), entities: [Maker.self, Product.self], options: options)
    try sandbox.succeed(#"echo '{"id": 2, "year": 1066}' | varvectl import s Product -"#)
    try app.write { try $0.insert(Product.sample(4)) }
    #expect(try app.read { try $0.fetch(Product.where(\.year == 1066)).map(\.id) } == [2])
    try app.close()
    #expect(try sandbox.products().map(\.id) == [1, 2, 3, 4])
  }

  @Test func theAppReadsEveryRowAgainAfterAnImport() throws {
    var app = try ObjectStore(path: sandbox.path("s"), entities: [Label.self])
    try app.write { context in
      for _ in 0..<50 { try context.insert(Label(link: #require(URL(string: "https://example.com")))) }
    }
    try app.close()
    // The schema cannot know that the app's decoder refuses an empty URL. The row lies among the others.
    let id = try sandbox.succeed("varvectl export s Label").objects()[25]["id"] as? String ?? ""
    try sandbox.succeed(
      #"varvectl export s Label --id \#(id) | sed 's,https://example.com,,' | varvectl import s Label -"#)
    let error = #expect(throws: VarveError.self) { try ObjectStore(path: sandbox.path("s"), entities: [Label.self]) }
    #expect(error?.kind == .schemaMismatch)
    try sandbox.succeed("varvectl remove s Label \(id)")
    try sandbox.succeed("varvectl export s Label -n 1 --fields link | varvectl import s Label -")
    app = try ObjectStore(path: sandbox.path("s"), entities: [Label.self])
    #expect(try app.read { try $0.count(Label.all) } == 50)
  }
}
