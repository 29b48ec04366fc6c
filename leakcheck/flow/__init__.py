"""From source to trace: an abstract interpreter that works out what a program does with rows."""
