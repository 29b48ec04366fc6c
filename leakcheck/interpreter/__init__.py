"""Python's own semantics, over abstract values. What any library does is asked of a `Semantics`."""
