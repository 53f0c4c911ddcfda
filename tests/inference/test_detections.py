from hypothesis import given
from hypothesis import strategies as st

from ifonly.inference.detections import Detection, detect_in_windows
from ifonly.text.normalising import normalise


@given(st.text(st.sampled_from(list("ab é🙂")), max_size=60), st.integers(0, 60))
def test_windows_fit_the_model_and_one_holds_any_short_phrase_whole(filler, at):
    text, read = normalise(f"{filler[:at]}WISH{filler[at:]}").text, []

    def detect(windows):
        read.extend(windows)
        return [Detection(float("WISH" in window)) for window in windows]

    # Each byte is a token.
    assert detect_in_windows([text], str.encode, 15, detect) == [Detection(1)]
    assert max(len(window.strip().encode()) for window in read) <= 15
    assert (read == [text]) == (len(text.encode()) <= 15)
