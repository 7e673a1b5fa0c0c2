"""The HTML page, live or as one file. It loads nothing from anywhere."""
