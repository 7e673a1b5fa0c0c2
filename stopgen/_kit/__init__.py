"""What adapters are built from. Nothing here knows a framework."""
