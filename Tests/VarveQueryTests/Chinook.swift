import Foundation
import Varve

/// The Chinook sample database, a music shop, with one entity for each of its tables.
struct Chinook: Decodable {
  struct Genre: Entity, Equatable {
    let id: Int
    var name: String
  }

  struct MediaType: Entity, Equatable {
    let id: Int
    var name: String
  }

  struct Artist: Entity, Equatable {
    let id: Int
    var name: String

    static var rules: [Rule<Self>] { [.unique(\.name)] }
  }

  struct Album: Entity, Equatable {
    let id: Int
    var title: String
    var artistId: Artist.ID

    static var rules: [Rule<Self>] { [.reference(\.artistId, to: Artist.self, onDelete: .cascade)] }
  }

  struct Track: Entity, Equatable {
    let id: Int
    var name: String
    var albumId: Album.ID
    var mediaTypeId: MediaType.ID
    var genreId: Genre.ID
    var composer: String
    var milliseconds: Int
    var bytes: Int32
    var unitPrice: Decimal

    static var rules: [Rule<Self>] {
      [
        .reference(\.albumId, to: Album.self, onDelete: .cascade),
        .reference(\.mediaTypeId, to: MediaType.self, onDelete: .deny),
        .reference(\.genreId, to: Genre.self, onDelete: .deny),
        .index(\.name),
        .index(\.genreId, \.milliseconds),
      ]
    }
  }

  struct Employee: Entity, Equatable {
    let id: Int
    var lastName: String
    var firstName: String
    var title: String
    var reportsTo: Employee.ID?
    var birthDate: Date
    var hireDate: Date
    var address: String
    var city: String
    var state: String
    var country: String
    var postalCode: String
    var phone: String
    var fax: String
    var email: String

    static var rules: [Rule<Self>] { [.reference(\.reportsTo, to: Employee.self, onDelete: .nullify)] }
  }

  struct Customer: Entity, Equatable {
    let id: Int
    var firstName: String
    var lastName: String
    var company: String
    var address: String
    var city: String
    var state: String
    var country: String
    var postalCode: String
    var phone: String
    var fax: String
    var email: String
    var supportRepId: Employee.ID?

    static var rules: [Rule<Self>] {
      [
        .reference(\.supportRepId, to: Employee.self, onDelete: .nullify),
        .unique(\.email),
        .index(\.country, \.lastName),
      ]
    }
  }

  struct Invoice: Entity, Equatable {
    let id: Int
    var customerId: Customer.ID
    var invoiceDate: Date
    var billingAddress: String
    var billingCity: String
    var billingState: String
    var billingCountry: String
    var billingPostalCode: String
    var total: Decimal

    static var rules: [Rule<Self>] {
      [
        .reference(\.customerId, to: Customer.self, onDelete: .cascade),
        .index(\.invoiceDate),
      ]
    }
  }

  struct InvoiceLine: Entity, Equatable {
    let id: Int
    var invoiceId: Invoice.ID
    var trackId: Track.ID
    var unitPrice: Decimal
    var quantity: Int

    static var rules: [Rule<Self>] {
      [
        .reference(\.invoiceId, to: Invoice.self, onDelete: .cascade),
        .reference(\.trackId, to: Track.self, onDelete: .deny),
      ]
    }
  }

  struct Playlist: Entity, Equatable {
    let id: Int
    var name: String
  }

  struct PlaylistTrack: Entity, Equatable {
    var id: [Int] { [playlistId, trackId] }
    var playlistId: Playlist.ID
    var trackId: Track.ID

    static var rules: [Rule<Self>] {
      [
        .reference(\.playlistId, to: Playlist.self, onDelete: .cascade),
        .reference(\.trackId, to: Track.self, onDelete: .cascade),
      ]
    }
  }

  let genre: [Genre]
  let mediaType: [MediaType]
  let artist: [Artist]
  let album: [Album]
  let track: [Track]
  let employee: [Employee]
  let customer: [Customer]
  let invoice: [Invoice]
  let invoiceLine: [InvoiceLine]
  let playlist: [Playlist]
  let playlistTrack: [PlaylistTrack]

  static let folder = ProcessInfo.processInfo.environment["VARVE_CHINOOK"].map { URL(filePath: $0) }

  static let entities: [any Entity.Type] = [
    Genre.self, MediaType.self, Artist.self, Album.self, Track.self, Employee.self, Customer.self, Invoice.self,
    InvoiceLine.self, Playlist.self, PlaylistTrack.self,
  ]

  var tables: [[any Entity & Equatable]] {
    [genre, mediaType, artist, album, track, employee, customer, invoice, invoiceLine, playlist, playlistTrack]
  }

  static func load(from folder: URL) throws -> Chinook {
    struct Key: CodingKey {
      let stringValue: String
      var intValue: Int? { nil }

      init(stringValue: String) { self.stringValue = stringValue }
      init?(intValue: Int) { nil }
    }
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .custom { path in
      let (table, name) = (path[0].stringValue, path[path.count - 1].stringValue)
      let lowered = name.prefix(1).lowercased() + name.dropFirst()
      return Key(stringValue: name.lowercased() == table.lowercased() + "id" ? "id" : lowered)
    }
    decoder.dateDecodingStrategy = .custom { try Date(String(from: $0) + "Z", strategy: .iso8601) }
    return try decoder.decode(Chinook.self, from: Data(contentsOf: folder.appending(path: "ChinookData.json")))
  }
}
