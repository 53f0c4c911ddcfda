"""The model-labelled prose: its tables and its loaders."""

import pandas as pd
import pytest

from ifonly import task
from ifonly.columns import LONE_OFFSETS, OFFSETS
from ifonly.errors import IfonlyError
from ifonly.task import prose, prose_documents

WISH = "I wish we hadn’t."
IMPLIED = "Sadly it would have been cheaper."
STATED = "If it had rained, we would have stayed."
FORMULA = "The check found no fault that would have stopped the pump."
DOCUMENTS = {
    "novels/a.txt": ("train", f"We met. I wish\r\n  we hadn’t. {IMPLIED} {STATED} We met.\n"),
    "gao/b.txt": ("train", f"{FORMULA} The second check found no fault that would have stopped the pump.\n"),
    "gao/c.txt": ("check", f"Nobody labelled this. {FORMULA}\n"),
}


@pytest.fixture(scope="module")
def labels():
    return pd.read_csv(task.PROSE_LABELS / "labels.csv")


def test_each_document_is_in_one_part(labels):
    documents = pd.read_csv(task.PROSE_LABELS / "documents.csv", index_col="document")
    assert documents.index.is_unique
    assert labels["document"].map(documents["part"]).eq(labels["part"]).all()


def test_the_check_sets_were_drawn_and_not_searched_for(labels):
    assert set(labels.query("part == 'check'")["drawn"]) == {"cue"}
    check = labels[labels["document"].str.match("addresses|novels") & (labels["part"] != "train")]
    assert check.groupby("part").size().min() >= 300
    assert check.groupby(["part", "stratum"])["weight"].nunique().eq(1).all() and check["weight"].min() >= 1


def test_labelled_sentences_are_legal_and_neither_repeat_nor_overlap(labels):
    assert labels[["gold_label", "is_doubtful"]].isin([0, 1]).all(axis=None)
    assert labels.eval("0 <= start < end").all()
    in_order = labels.sort_values(["document", "start"])
    assert (in_order["start"] > in_order.groupby("document")["end"].shift(fill_value=-1)).all()


def test_spans_lie_apart_inside_counterfactual_sentences(labels):
    written = pd.read_csv(task.PROSE_LABELS / "written.csv")
    written = written.assign(start=0, end=written["sentence"].str.len() - 1)
    spans = pd.concat([labels, written]).dropna(subset=OFFSETS, how="all")
    assert spans["gold_label"].eq(1).all()
    assert spans[OFFSETS].max(axis=1).le(spans["end"] - spans["start"]).all()
    is_implied = spans.eval("antecedent_startid == antecedent_endid == -1")
    assert is_implied.sum() >= 300
    assert spans[is_implied].eval("0 <= consequent_startid < consequent_endid").all()
    stated = spans[~is_implied]
    assert stated.eval("0 <= antecedent_startid < antecedent_endid").all()
    assert stated.eval("antecedent_endid < consequent_startid or consequent_endid < antecedent_startid").all()


def test_sentences_keep_the_hashes_that_the_tables_hold():
    assert prose.hash_sentence(WISH) == "ba81e1c1"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Stand three small documents and their labels in for the real ones, and return their folder."""
    for module in (prose, prose_documents):
        monkeypatch.setattr(module, "PROSE_LABELS", tmp_path)
    monkeypatch.setenv("IFONLY_PROSE", str(tmp_path / "prose"))
    monkeypatch.setattr(prose_documents, "BASE_URL", (tmp_path / "nowhere").as_uri())
    for name, (_, text) in DOCUMENTS.items():
        (tmp_path / "prose" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "prose" / name).write_bytes(text.encode())
    documents = "".join(f"{name},{part},source,\n" for name, (part, _) in DOCUMENTS.items())
    (tmp_path / "documents.csv").write_text(f"document,part,source,sha256\n{documents}")

    def label(name, quoted, offsets=()):
        part, text = DOCUMENTS[name]
        start, hashed = text.index(quoted), prose.hash_sentence(" ".join(quoted.split()))
        place = {"document": name, "start": start, "end": start + len(quoted) - 1, "hash": hashed}
        return place | {"part": part, "gold_label": 1} | dict(zip(OFFSETS, offsets, strict=False))

    rows = [
        label("novels/a.txt", "I wish\r\n  we hadn’t."),
        label("novels/a.txt", IMPLIED, (-1, -1, 6, 31)),
        label("novels/a.txt", STATED, (0, 15, 18, 37)),
        label("gao/b.txt", FORMULA, (0, 8, 31, 56)),
        label("gao/c.txt", FORMULA),
    ]
    pd.DataFrame(rows).assign(drawn="cue", stratum="", weight=1).to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "written.csv").write_text("sentence,gold_label\nshoulda gone,1\ni wish we hadnt,1\n")
    return tmp_path / "prose"


def test_each_set_gives_its_own_sentences_as_a_model_reads_them(folder):
    assert task.labelled_prose("train")["sentence"].tolist() == [WISH, IMPLIED, STATED]
    assert task.modern_prose("check")[["sentence", "genre"]].values.tolist() == [[FORMULA, "gao"]]
    with pytest.raises(IfonlyError, match="'final', but must be one of: check, train"):
        task.modern_prose("final")


def test_nothing_to_train_on_repeats_or_copies_a_held_out_sentence(folder):
    assert task.training_prose()["sentence"].tolist() == [WISH, IMPLIED, STATED, "shoulda gone"]
    assert task.unlabelled_prose().values.tolist() == [["We met.", "novels"]]


def test_an_implied_antecedent_leaves_a_lone_consequent(folder):
    spans = task.prose_spans("train").set_index("sentence")[OFFSETS + LONE_OFFSETS].fillna(-9)
    assert spans.T.to_dict("list") == {IMPLIED: [-9, -9, -9, -9, 6, 31], STATED: [0, 15, 18, 37, -1, -1]}


def test_lone_consequents_go_only_to_the_sentences_that_were_labelled(folder):
    labelled = f"1,{prose.hash_sentence(IMPLIED)},6,31\n2,{prose.hash_sentence(STATED)},-1,-1\n"
    (folder.parent / "lone_consequents.csv").write_text(
        f"sentenceID,hash,lone_startid,lone_endid\n{labelled}"
    )
    rows = pd.DataFrame({"sentenceID": [2, 1, 1], "sentence": [STATED, WISH, IMPLIED]}, index=[7, 7, 3])
    found = task.with_lone_consequents(rows)[LONE_OFFSETS].fillna(-9)
    assert found.values.tolist() == [[-1, -1], [-9, -9], [6, 31]]


def test_a_briefing_is_read_without_the_names_of_its_speakers(tmp_path):
    (tmp_path / "briefings").mkdir()
    (path := tmp_path / "briefings" / "1.txt").write_text(
        f"  Q    Was it --\n\tMR. O'NEIL:  No. {STATED}\n\nQ -- why?\n"
    )
    found = prose._read_sentences(path)
    assert found == ["Was it --", "No.", STATED, "Q -- why?"]


def test_sentences_are_found_in_another_layout_and_changed_ones_are_left_out(folder):
    (folder / "novels/a.txt").write_bytes(f"A heading\n\n{STATED}\n\nIt was cheaper. {WISH}\n".encode())
    with pytest.warns(UserWarning, match="1 of 3 labelled sentences are left out"):
        assert task.labelled_prose("train")["sentence"].tolist() == [WISH, STATED]
