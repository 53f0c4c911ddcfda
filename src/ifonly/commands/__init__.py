"""One module for each command: its options come in, it makes one call, and its messages go out."""
