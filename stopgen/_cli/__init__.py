"""The stopgen command."""
