"""From findings and their trace to edited source. Serves --fix, --diff and the audit alike."""
