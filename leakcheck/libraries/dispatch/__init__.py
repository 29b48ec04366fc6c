"""The interpreter's questions about library values, each passed on to the module that knows."""
