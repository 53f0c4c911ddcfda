"""This has moved to record.py. It goes once nothing imports it."""

from ifonly.inference.record import model_card as model_card
from ifonly.inference.record import training_data as training_data
