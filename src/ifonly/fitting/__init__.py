"""Make saved models: from a user's labels, by distillation, and by export."""
