"""This has moved to candidates.py. It goes once nothing imports it."""

from ifonly.inference.candidates import CLEAN_UPS as CLEAN_UPS
from ifonly.inference.candidates import clean_offsets as cleaned  # noqa: F401
from ifonly.inference.candidates import whole_words as whole_words
from ifonly.inference.candidates import without_punctuation as without_punctuation
