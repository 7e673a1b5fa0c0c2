"""Campaigns: runs, the caps that they get, and the record of both."""
