import numpy as np

from ifonly.corpus.study.strata import cue_strength
from ifonly.task.prose import written_sentences


def test_the_cues_by_which_stored_samples_were_drawn_stay_as_they_are():
    strengths = written_sentences()["sentence"][:420].map(cue_strength)
    assert np.bincount(strengths).tolist() == [106, 106, 208], "Other cues need another sample format."
