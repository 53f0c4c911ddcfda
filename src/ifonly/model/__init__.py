"""What a saved model is: its record, card, graphs and short cuts. It loads without torch."""
