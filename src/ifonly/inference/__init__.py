"""Saved models on new text."""
