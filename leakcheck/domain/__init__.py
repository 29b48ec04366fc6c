"""Frozen values, and the graph of operations that a program's run leaves behind."""
