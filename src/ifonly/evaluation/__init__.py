"""The official scores, submissions, intervals and plots."""
