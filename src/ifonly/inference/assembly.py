"""This has moved to adapters.py. It goes once nothing imports it."""

from ifonly.inference.adapters import assemble as assemble
