"""Read text, PDF, Word, HTML, mail, captions and transcripts as passages."""
