"""This package is the one prediction path: the Finder, its results, and the spaCy component."""
