# SEAM: import these from stopgen._cli.options, and delete this file.
from stopgen._cli.options import add_input_options, load, load_whole

__all__ = ["add_input_options", "load", "load_whole"]
