"""pandas, NumPy, polars and tensors, which share most of their vocabulary."""
