"""The one training loop, and what every neural model shares."""
