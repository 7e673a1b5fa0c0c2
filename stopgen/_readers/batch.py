# SEAM: use `source_runs.SourceRuns`.
from stopgen._readers.source_runs import SourceRuns

Batch = SourceRuns
