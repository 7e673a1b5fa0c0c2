"""Running a whole campaign with one call."""
