"""This package defines a saved model: its record, card, graphs and short cuts. It loads without torch."""
