from unittest import mock

import pandas as pd
import pytest
from helpers.study import FOUND, METADATA, findings

from ifonly.inference.results import Result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    def stand_in(sentences, **_):
        scores = [float(sentence.split()[2]) for sentence in sentences]
        return [
            Result(sentence, None, None, is_english=False)
            if "Satz" in sentence
            else Result(sentence, score >= 0.5, score)
            for sentence, score in zip(sentences, scores, strict=True)
        ]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    findings().to_csv(FOUND, index=False)
    parties = pd.DataFrame(
        {"file": [f"{n}.txt" for n in range(12)], "party": ["L", "R"] * 6, "year": range(12)}
    )
    parties.to_csv(METADATA, index=False)
    finder = mock.Mock(side_effect=stand_in, threshold=0.5, version="stand-in")
    monkeypatch.setattr("signal.signal", mock.Mock())
    monkeypatch.setattr("ifonly.load", mock.Mock(return_value=finder))
