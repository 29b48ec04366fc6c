"""From paths to Python text with positions, and from edited text back to bytes."""
