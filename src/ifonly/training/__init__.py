"""This package holds the one training loop, and what every neural model shares."""
