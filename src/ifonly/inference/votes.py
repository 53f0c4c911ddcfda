"""This has moved to engines.py. It goes once nothing imports it."""

from ifonly.inference.engines import VotingDetector as VotingDetector
from ifonly.inference.engines import VotingPointers as VotingPointers
from ifonly.inference.engines import open_part as open_part
