"""Load ordinary text, old and modern, and our model-labelled sentences in it.

The package holds offsets and labels only. `prose_labels/README.md` says how they were made.
"""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ifonly.columns import ABSENT, GOLD_LABEL, ID, LONE_OFFSETS, OFFSETS, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.task.prose_documents import PROSE_LABELS, fetch_documents, prose_dir
from ifonly.task.splits import has_copy
from ifonly.text.normalising import normalise, sentence_key
from ifonly.text.sentences import LongSentenceWarning, split_text

_OLD_GENRES = ["addresses", "novels"]
# The start of a turn in a briefing: "MR. GIBBS:  Well, ..." or a reporter's "Q    Was he angry?"
# An interrupted question, "Q -- and why?", was labelled with its "Q", so it keeps it.
_SPEAKER = re.compile(r"^\s*(?:[A-Z][A-Za-z]?[A-Z.][A-Zc.'\u2019\s-]{0,40}:|Q(?! --)\s)", re.MULTILINE)


def labelled_prose(part: str) -> pd.DataFrame:
    """Return the labelled rows of the addresses and novels. `part` is "train", "tune" or "final".

    Each document belongs to one part. "tune" and "final" are stratified samples: use their `weight`.
    """
    rows = _read_labels()
    rows = _load_part(rows[rows["genre"].isin(_OLD_GENRES)], part)
    return rows.drop(columns=["drawn", *OFFSETS])


def modern_prose(part: str) -> pd.DataFrame:
    """Return the labelled rows of the modern genres. `part` is "train", "tune" or "check".

    Compute scores only on the rows whose `drawn` is "cue", since the others were searched for.
    """
    rows = _read_labels()
    rows = _load_part(rows[~rows["genre"].isin(_OLD_GENRES)], part)
    return rows.drop(columns=["stratum", "weight", *OFFSETS])


def written_sentences() -> pd.DataFrame:
    """Return the sentences that a language model wrote and labelled for training, many of them informal."""
    return pd.read_csv(PROSE_LABELS / "written.csv")[[SENTENCE, GOLD_LABEL]]


def training_prose() -> pd.DataFrame:
    """Return all the labelled prose that a model may learn from: each sentence once, and none held out."""
    return _load_training_rows()[[SENTENCE, GOLD_LABEL, "genre"]]


def pool_prose(part: str) -> pd.DataFrame:
    """Return the labelled rows of pool.csv. `part` is "train", or "tune" or "final" of the unseen genres."""
    if not (path := prose_dir() / "pool.csv").is_file():
        raise IfonlyError(
            f"{path} is missing, and ifonly does not download it. {PROSE_LABELS / 'README.md'} says what it "
            'holds. To train without it, leave out the source "pool" and the tuning text "unseen genres".'
        )
    sentences = (normalise(sentence).text for sentence in pd.read_csv(path)[SENTENCE].dropna())
    by_hash = {hash_sentence(sentence): sentence for sentence in sentences}
    labels = _of_part(pd.read_csv(PROSE_LABELS / "pool_labels.csv", dtype={"hash": str}), part)
    rows = labels.assign(**{SENTENCE: labels["hash"].map(by_hash)})
    if lost := rows[SENTENCE].isna().sum():
        warnings.warn(f"{lost} of {len(rows):,} labelled sentences are not in {path}.", stacklevel=2)
    return rows.dropna(subset=SENTENCE).drop(columns="hash").reset_index(drop=True)


def ordinary_text(sources: Sequence[str]) -> pd.DataFrame:
    """Return the training rows of some of the sources "prose", "pool" and "pairs"."""
    loaders = {"prose": training_prose, "pool": lambda: pool_prose("train"), "pairs": _contrasting_pairs}
    if not sources or not set(sources) <= loaders.keys():
        raise IfonlyError(f"sources is {sources!r}, but must list one or more of: {', '.join(loaders)}.")
    rows = pd.concat([loaders[source]() for source in sources])[[SENTENCE, GOLD_LABEL, "genre"]]
    if "pool" in sources:
        unseen = pd.concat([pool_prose("tune"), pool_prose("final")])
        rows = rows[~has_copy(rows[SENTENCE], unseen[SENTENCE])]
    return rows.reset_index(drop=True)


def prose_spans(part: str) -> pd.DataFrame:
    """Return the sentences of "train", "tune" or "check" that have spans.

    Where the antecedent is only implied, the four offsets are missing and the consequent is in LONE_OFFSETS.
    """
    rows = _load_training_rows() if part == "train" else _load_part(_read_labels(), part)
    rows = rows.dropna(subset=OFFSETS).reset_index(drop=True)
    is_implied = rows["antecedent_startid"] == ABSENT
    rows[LONE_OFFSETS] = rows[OFFSETS[2:]].where(is_implied, ABSENT, axis=0).astype(int)
    rows.loc[is_implied, OFFSETS] = float("nan")
    return rows[[SENTENCE, "genre", *OFFSETS, *LONE_OFFSETS]]


def with_lone_consequents(rows: pd.DataFrame) -> pd.DataFrame:
    """Add LONE_OFFSETS to rows of subtask 2: -1 if the antecedent is stated, and missing if unknown."""
    labels = pd.read_csv(PROSE_LABELS / "lone_consequents.csv", dtype={ID: str, "hash": str})
    # Other datasets use the same ids, so the sentence must agree too.
    keys = pd.MultiIndex.from_arrays([rows[ID].astype(str), rows[SENTENCE].map(hash_sentence)])
    found = labels.set_index([ID, "hash"]).reindex(keys)
    return rows.assign(**{column: found[column].to_numpy(dtype=float) for column in LONE_OFFSETS})


def unlabelled_prose() -> pd.DataFrame:
    """Return the training documents' other sentences: each once, and none held out."""
    documents = pd.read_csv(PROSE_LABELS / "documents.csv").query("part == 'train'")
    paths = fetch_documents(*documents["document"])
    rows = pd.DataFrame(
        [(sentence, path.parent.name) for path in paths.values() for sentence in _read_sentences(path)],
        columns=[SENTENCE, "genre"],
    )
    labelled = _load_part(_read_labels(), "train")[SENTENCE].map(sentence_key)
    return _without_copies(rows[~rows[SENTENCE].map(sentence_key).isin({"", *labelled})])


def hash_sentence(sentence: str) -> str:
    return digest(sentence)[:8]


def _read_labels() -> pd.DataFrame:
    rows = pd.read_csv(PROSE_LABELS / "labels.csv", dtype={"hash": str})
    return rows.assign(genre=rows["document"].str.split("/").str[0])


def _contrasting_pairs() -> pd.DataFrame:
    rows = pd.read_csv(PROSE_LABELS / "pairs.csv").melt("kind", var_name="side", value_name=SENTENCE)
    return rows.assign(**{GOLD_LABEL: (rows["side"] == "counterfactual").astype(int)}, genre="pairs")


def _load_training_rows() -> pd.DataFrame:
    written = pd.read_csv(PROSE_LABELS / "written.csv").assign(genre="written")
    return _without_copies(pd.concat([_load_part(_read_labels(), "train"), written]))


def _without_copies(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop duplicates, and near-copies of held-out sentences: standard phrases recur across documents."""
    held_out = _with_sentences(_read_labels().query("part != 'train'"))
    rows = rows[~rows[SENTENCE].map(sentence_key).duplicated()]
    return rows[~has_copy(rows[SENTENCE], held_out[SENTENCE])].reset_index(drop=True)


def _load_part(rows: pd.DataFrame, part: str) -> pd.DataFrame:
    return _with_sentences(_of_part(rows, part))


def _of_part(rows: pd.DataFrame, part: str) -> pd.DataFrame:
    if part not in (parts := sorted(rows["part"].unique())):
        raise IfonlyError(f"part is {part!r}, but must be one of: {', '.join(parts)}.")
    return rows[rows["part"] == part]


def _with_sentences(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each row's sentence, normalised as models read it."""
    paths = fetch_documents(*rows["document"].unique())
    by_hash: dict[str, str] = {}
    for name, labels in rows.groupby("document"):
        text = paths[name].read_bytes().decode()
        sentences = [
            normalise(text[start : end + 1]).text
            for start, end in zip(labels["start"], labels["end"], strict=True)
        ]
        if list(map(hash_sentence, sentences)) != labels["hash"].tolist():
            # This copy of the document has other offsets, so look for the hashes among all its sentences.
            sentences += _read_sentences(paths[name])
        by_hash |= {hash_sentence(sentence): sentence for sentence in sentences}
    rows = rows.assign(**{SENTENCE: rows["hash"].map(by_hash)})
    if len(lost := rows[rows[SENTENCE].isna()]):
        warnings.warn(
            f"{len(lost)} of {len(rows):,} labelled sentences are left out, because their documents differ "
            f"from those that were labelled. The first is {paths[lost['document'].iloc[0]]}.",
            stacklevel=2,
        )
    return rows.drop(index=lost.index, columns="hash").reset_index(drop=True)


def _read_sentences(path: Path) -> list[str]:
    """Return a document's normalised sentences, without the names of a briefing's speakers."""
    text = path.read_bytes().decode()
    turns = _SPEAKER.split(text) if path.parent.name == "briefings" else [text]
    with warnings.catch_warnings(action="ignore", category=LongSentenceWarning):
        return [normalise(sentence.text).text for turn in turns for sentence in split_text(turn)]
