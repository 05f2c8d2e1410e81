"""Corner pins for compositing programs, and back from them: a file for each host."""
