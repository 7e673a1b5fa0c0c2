# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._readers.exported import is_exported_store, set_ups_in

__all__ = ["is_exported_store", "set_ups_in"]
