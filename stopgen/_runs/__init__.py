"""What a run is: its record, a set of runs, and the evidence that each gives."""
