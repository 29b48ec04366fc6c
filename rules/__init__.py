"""One module for each rule. Its file name gives the code and name, and its docstring is the page."""
