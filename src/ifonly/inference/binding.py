"""This has moved to adapters.py. It goes once nothing imports it."""

from ifonly.inference.adapters import ENCODER_PREFIX as ENCODER_PREFIX
from ifonly.inference.adapters import point_at_weights as point_at_weights
