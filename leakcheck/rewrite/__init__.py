"""Carry remedies out as edits, in any number of files."""
