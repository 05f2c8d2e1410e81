"""One module for each kind of render."""
