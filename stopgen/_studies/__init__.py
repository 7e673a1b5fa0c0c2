"""Studies: a grid of set-ups, each a campaign of one store."""
