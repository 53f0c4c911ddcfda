"""This has moved to graphs.py. It goes once nothing imports it."""

from ifonly.inference.graphs import Graph as Graph
from ifonly.inference.graphs import core_count as core_count
