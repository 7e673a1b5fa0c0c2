# SEAM: import these from `cells`, where the functions are `text_in`, `number_in` and `word_in`.
from stopgen._readers.cells import TRUTHS, Value, number_in, plain_number, text_in, word_in

__all__ = ["TRUTHS", "Value", "plain_number"]
label, number, word = text_in, number_in, word_in
