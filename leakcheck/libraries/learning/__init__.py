"""Splitting, fitting, predicting, scoring and choosing, whichever library does it."""
