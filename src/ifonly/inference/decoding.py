"""This has moved to candidates.py. It goes once nothing imports it."""

from ifonly.inference.candidates import decode as decode
from ifonly.inference.candidates import span_predictions as span_predictions
