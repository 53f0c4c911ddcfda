import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from ifonly.text.normalising import normalise


@given(st.text(st.sampled_from(list("ae. \n\xa0\u0301\u0323é🙂"))))
def test_the_normal_form_is_composed_and_leads_back_to_the_given_text(given_text):
    normalised = normalise(given_text)
    assert normalised.text == unicodedata.normalize("NFC", " ".join(given_text.split()))
    if normalised.text:
        start, end = normalised.as_given((0, len(normalised.text) - 1))
        assert given_text[start : end + 1] == given_text.strip()
