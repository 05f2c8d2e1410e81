"""Writing rendered frames as movies and sequences that keep all they can of the plate."""
