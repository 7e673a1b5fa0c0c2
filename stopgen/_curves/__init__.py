"""Fitness curves: keeping them small, and learning from them which runs are stuck."""
