"""Run a file as written and repaired, and compare its scores."""
