"""This has moved to alignment.py. It goes once nothing imports it."""

from ifonly.inference.alignment import FORBIDDEN as FORBIDDEN
from ifonly.inference.alignment import boundaries as boundaries
from ifonly.inference.alignment import four_pointer_candidates as four_pointer_candidates
from ifonly.inference.alignment import pointed_candidates as pointed_candidates
from ifonly.inference.alignment import pointer_input as pointer_input
from ifonly.inference.alignment import pointer_targets as pointer_targets
