import pytest

from ifonly.text.prose import is_prose


@pytest.mark.parametrize("text", ["I wish.", "No.", "more seats", "Had We Known, We Would Have Left"])
def test_short_sentences_are_prose(text):
    assert is_prose(text)


@pytest.mark.parametrize("text", ["See Ott v. Vale, 9 F.3d 1.", "Id. at 5.", "Annual Report", "12", "-----"])
def test_citations_headings_numbers_and_rules_are_not_prose(text):
    assert not is_prose(text)
