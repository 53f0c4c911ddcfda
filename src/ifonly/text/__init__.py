"""Linguistic views of a sentence: parses, n-grams and sentence forms."""
