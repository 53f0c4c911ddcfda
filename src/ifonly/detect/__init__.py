"""This package solves subtask 1: it says whether a sentence is counterfactual."""
