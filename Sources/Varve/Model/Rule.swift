/// Something that holds for every stored object of an entity.
public struct Rule<Object> {}
