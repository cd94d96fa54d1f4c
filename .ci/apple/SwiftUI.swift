// The few signatures of SwiftUI, and of Apple's Foundation, that the manual's examples use. They are written from
// Apple's documentation, so compiling against them checks the examples' use of Varve more than their use of SwiftUI.
@_exported import Foundation
@_exported import Observation

@MainActor @preconcurrency public protocol View {
  associatedtype Body: View
  @ViewBuilder var body: Body { get }
}

extension Never: View {
  public var body: Never { fatalError() }
}

public protocol PrimitiveView: View where Body == Never {}

extension PrimitiveView {
  public var body: Never { fatalError() }
}

extension Optional: View where Wrapped: View {
  public var body: Never { fatalError() }
}

public struct AnyView: PrimitiveView {}

@resultBuilder @MainActor public enum ViewBuilder {
  public static func buildExpression<Content: View>(_ content: Content) -> Content { content }
  public static func buildBlock<Content: View>(_ content: Content) -> Content { content }
  public static func buildBlock(_: any View, _: any View, _: any View...) -> AnyView { fatalError() }
  public static func buildIf<Content: View>(_ content: Content?) -> Content? { content }
}

@propertyWrapper public struct Binding<Value> {
  public var wrappedValue: Value { fatalError() }
  @preconcurrency public init(
    get: @escaping @isolated(any) @Sendable () -> Value, set: @escaping @isolated(any) @Sendable (Value) -> Void
  ) {}
}

@propertyWrapper public struct State<Value> {
  public var wrappedValue: Value {
    get { fatalError() }
    nonmutating set {}
  }
  public var projectedValue: Binding<Value> { fatalError() }
  public init(wrappedValue: Value) {}
}

public struct Text: PrimitiveView {
  public init(_: String) {}
}

public struct TextField: PrimitiveView {
  public init(_: String, text: Binding<String>) {}
}

public struct Toggle: PrimitiveView {
  public init(_: String, isOn: Binding<Bool>) {}
}

public struct List<Content: View>: PrimitiveView {
  public init(@ViewBuilder content: () -> Content) {}
}

public struct ForEach<Data: RandomAccessCollection, Content: View>: PrimitiveView where Data.Element: Identifiable {
  public init(_: Data, @ViewBuilder content: @escaping (Data.Element) -> Content) {}
  public func onDelete(perform: ((IndexSet) -> Void)?) -> some View { self }
}

extension View {
  public func onSubmit(_: @escaping () -> Void) -> some View { self }
}

public enum ScenePhase { case background, inactive, active }

/// Its name clashes with Varve's, as the real one does.
public struct Transaction {}

/// What `#Preview` is replaced with, since a macro needs Apple's compiler plug-in.
public func preview(_: @escaping @MainActor () -> any View) {}

extension URL {
  public static var applicationSupportDirectory: URL { fatalError() }
}

extension URLResourceValues {
  public var isExcludedFromBackup: Bool? {
    get { fatalError() }
    set {}
  }
}

extension FileAttributeKey {
  public static var protectionKey: FileAttributeKey { fatalError() }
}

public struct FileProtectionType {
  public static var complete: FileProtectionType { fatalError() }
}

extension FileManager {
  public func containerURL(forSecurityApplicationGroupIdentifier: String) -> URL? { fatalError() }
}
