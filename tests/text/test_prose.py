import pytest

from ifonly.text.prose import is_prose

PROSE = [
    "I wish.",
    "No.",
    "NO.",
    "In 1990.",
    "more seats",
    "THANK YOU ALL",
    "Welcome to the Town Hall.",
    "But I --",
    "Had We Known, We Would Have Left",
    "Ott v. Vale, 9 F.3d 1, controls.",
    "See Ott, 9 F.3d at 4 (holding that the late notice barred every claim).",
    "See Ott, 9 F.3d at 4 (would have won).",
]
NOT_PROSE = [
    "See Ott v. Vale, 9 F.3d 1 (1st Cir.) (emphasis added), cert. denied, 5 U.S. 9 (1994).",
    "Id. at 5.",
    "12 U.S.C. § 34(b).",
    "Annual Report",
    "THE NEAR EAST.",
    "B. The Second Claim.",
    "III.",
    "Small schools 404 3 1",
    "https://example.org/if/only",
    "- 12 -",
    "-----",
]


@pytest.mark.parametrize("text", PROSE)
def test_sentences_are_prose_however_short(text):
    assert is_prose(text)


@pytest.mark.parametrize("text", NOT_PROSE)
def test_citations_headings_numbers_and_rules_are_not_prose(text):
    assert not is_prose(text)
