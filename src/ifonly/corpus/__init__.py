"""People's documents and labels come in, and findings go out."""
