"""The folders of files that tests read."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
RELEASED = TESTS / "released"  # what each release stored
DOCUMENTS = TESTS / "corpus" / "readers" / "documents"
