"""Pictures out: inserts, stabilised views, mattes and overlays made from a track, and the files that hold them."""
