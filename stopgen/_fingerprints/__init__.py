"""Fingerprints: what a set-up is made of, in a form that a store can keep and compare."""
