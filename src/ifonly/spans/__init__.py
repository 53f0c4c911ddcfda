"""Subtask 2: where are the antecedent and the consequent?"""
