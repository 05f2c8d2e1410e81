"""The tracking methods: a frame in, an estimate out, behind one interface."""
