# SEAM: these are methods of `RawTable`.
from stopgen._readers.table import RawTable

counts, flags, labels, numbers = RawTable.counts, RawTable.flags, RawTable.labels, RawTable.numbers
