import shutil

from helpers.saved_models import GERMAN, MODEL, NO, YES, contents, keep_own_files

import ifonly


def test_spacy_neither_copies_nor_removes_the_users_files(tmp_path):
    import spacy

    model = shutil.copytree(MODEL, tmp_path / "model")
    (model / "private.csv").write_text("mine")
    own, nlp = keep_own_files(tmp_path / "pipeline" / "ifonly"), spacy.blank("en")
    nlp.add_pipe("ifonly", config={"model": str(model)})
    nlp.to_disk(tmp_path / "pipeline")
    spacy.load(tmp_path / "pipeline").to_disk(tmp_path / "pipeline")
    saved = contents(tmp_path / "pipeline" / "ifonly")
    assert own.items() < saved.items() and "private.csv" not in saved
    assert ifonly.load(tmp_path / "pipeline" / "ifonly")(YES) == ifonly.load(model)(YES)


def test_the_spacy_component_batches_spawns_and_survives_saving(tmp_path, monkeypatch):
    import multiprocessing

    import spacy

    def marks(docs):
        docs = list(docs)  # a group of spans does not keep its document alive
        groups = [doc.spans["ifonly"] for doc in docs]
        return [([(span.label_, span.text, span.id_) for span in group], group.attrs) for group in groups]

    nlp, texts = spacy.blank("en"), [YES, "", f"{NO} {YES}", NO]
    component = nlp.add_pipe("ifonly", config={"model": str(shutil.copytree(MODEL, tmp_path / "model"))})
    expected = marks(map(nlp, texts))
    assert [bool(spans) for spans, _ in expected] == [True, False, True, False]
    doc = nlp(f"{GERMAN} {NO}")
    assert [span.text for span in doc.spans["ifonly_not_english"]] == [GERMAN] and not doc.spans["ifonly"]

    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "pipeline")
    monkeypatch.setattr(spacy.language, "mp", multiprocessing.get_context("spawn"))
    assert marks(loaded.pipe(texts, n_process=2, batch_size=2)) == expected

    batches, detect = [], component.finder._detector.detect
    monkeypatch.setattr(
        component.finder._detector, "detect", lambda batch: batches.append(batch) or detect(batch)
    )
    assert marks(nlp.pipe(texts)) == expected and len(batches) == 1
