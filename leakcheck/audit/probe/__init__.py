"""The part of the audit that lives in the user's interpreter, where leakcheck may not be installed.

It needs Python 3.10, the standard library and NumPy, and otherwise only what the user's code imports.
"""
