"""Subtask 1: is the sentence counterfactual?"""
