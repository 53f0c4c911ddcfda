"""The old place of this name, until its last user imports it from `labels`."""

from ifonly.corpus.label_column import CHECKED as CHECKED
