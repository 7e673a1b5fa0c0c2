"""Runs from stores, tables and the logs of other tools."""
