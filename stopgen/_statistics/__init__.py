"""Statistics of generation to success. Everything here is a function of counts."""
