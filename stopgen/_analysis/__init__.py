"""Budgets and statistics for a set of runs."""
