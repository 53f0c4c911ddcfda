"""The label reader's old place, until its last users import it from `labels`."""

from ifonly.corpus.labels import LabelledRows, OwnLabels, read_labelled_rows, read_own_labels

__all__ = ["LabelledRows", "OwnLabels", "read_labelled_rows", "read_own_labels"]
