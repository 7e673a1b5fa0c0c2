"""Campaigns for the eye: in a terminal, in plots and on a page."""
