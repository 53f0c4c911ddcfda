"""Find counterfactual statements and mark their antecedent and consequent (SemEval-2020 Task 5)."""

import warnings

__version__ = "0.1.0"

# Importing transformers in Jupyter would otherwise open each notebook with a red box about widgets.
warnings.filterwarnings("ignore", message="IProgress not found")
