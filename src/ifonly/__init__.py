"""Find counterfactual statements and mark their antecedent and consequent (SemEval-2020 Task 5)."""

__version__ = "0.1.0"
