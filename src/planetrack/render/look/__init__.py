"""What light and the camera do to the plane, measured from the footage so that an insert can be given the same."""
