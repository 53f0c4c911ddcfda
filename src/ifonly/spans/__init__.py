"""This package solves subtask 2: it finds the antecedent and the consequent."""
