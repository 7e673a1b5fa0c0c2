"""Races: studies that end once they are decided. docs/method.md has the method."""
