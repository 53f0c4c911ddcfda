import datetime
import decimal
import io
import json

import pytest
from helpers.reading import NO, YES, items, texts

from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables import sources
from ifonly.tables.rows import read_rows

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


@pytest.mark.parametrize("indent", [None, 2])
def test_json_as_an_array_inside_an_object_or_one_object_after_another(indent):
    records = [{"id": 1, "text": YES}, {"id": 2, "text": NO}]
    for whole in (records, {"data": records}, [YES, NO]):
        assert texts(json.dumps(whole, indent=indent), ".json") == [YES, NO]
    assert texts("\n".join(json.dumps(record, indent=indent) for record in records), ".json") == [YES, NO]
    with pytest.raises(IfonlyError, match="not valid JSON"):
        texts(json.dumps(records, indent=indent)[:-9], ".json")


def test_records_without_the_text_stay_and_are_counted():
    content = '{"stars": 5}\n' * 60 + json.dumps({"note": YES})
    with pytest.warns(InputWarning, match="without 'note' have no text: 60"):
        assert texts(content, ".jsonl", column="note") == [""] * 60 + [YES]


def test_a_dotted_path_reaches_nested_text_and_is_suggested():
    content = json.dumps({"talk": [{"by": "ann", "said": YES}, {"said": NO}]}) + "\n"
    found = items(content * 2, ".jsonl", column="talk.0.said")
    assert [(item.sentence, item.fields["talk"][0]) for item in found] == [(YES, {"by": "ann"})] * 2
    with pytest.raises(IfonlyError, match=r"--text-column 'talk\.\*\.said'"):
        items(content * 2, ".jsonl")
    assert texts(content * 2, ".jsonl", column="talk.*.said") == [YES, NO] * 2


def test_parquet_gives_values_that_json_has_and_keeps_to_the_limit(monkeypatch):
    import pyarrow.parquet

    records = [{"day": datetime.date(2020, 1, 2), "score": float("nan"), "post": {"body": YES}}] * 500
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), saved := io.BytesIO())
    found = items(saved.getvalue(), ".parquet", column="post.body", split=False)[-1]
    assert [found.sentence, *map(found.fields.get, ["day", "score", "row"])] == [YES, "2020-01-02", None, 500]
    with pytest.raises(IfonlyError, match="not a Parquet file"):
        items(saved.getvalue()[:-9], ".parquet")
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 10_000)
    with pytest.raises(IfonlyError, match="the limit is"):
        items(saved.getvalue(), ".parquet", column="post.body", split=False)


def test_a_dictionary_column_counts_only_the_values_that_are_read(monkeypatch):
    import pyarrow.parquet

    posts = pyarrow.array([f"{NO} {number}" for number in range(2000)]).dictionary_encode()
    seen = pyarrow.array([1_000_000_001] * 2000, pyarrow.timestamp("ns"))
    pyarrow.parquet.write_table(pyarrow.table({"text": posts, "seen": seen}), saved := io.BytesIO())
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 200_000)
    found = items(saved.getvalue(), ".parquet", split=False)
    assert (len(found), found[0].fields["seen"]) == (2000, "1970-01-01T00:00:01")


def test_parquet_may_have_time_zones_and_maps_with_any_keys():
    import pyarrow.parquet

    keys = {"2020-01-02": datetime.date(2020, 1, 2), "ab": b"ab", "1.5": decimal.Decimal("1.5"), "7": 7}
    columns = {
        text: pyarrow.array([[(key, 1)]], pyarrow.map_(pyarrow.scalar(key).type, pyarrow.int8()))
        for text, key in keys.items()
    }
    columns["seen"] = pyarrow.array([3600], pyarrow.timestamp("s", "Europe/Paris"))
    pyarrow.parquet.write_table(pyarrow.table(columns), saved := io.BytesIO())
    [(_, record)] = read_rows(io.BytesIO(saved.getvalue()), "a.parquet", ".parquet").records
    assert record == {text: {text: 1} for text in keys} | {"seen": "1970-01-01T01:00:00+00:00"}
