# SEAM: import this from `formats.tables`.
from stopgen._readers.formats.tables import import_openpyxl

__all__ = ["import_openpyxl"]
