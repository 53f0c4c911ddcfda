import pandas as pd

from ifonly.show.display import highlight, table, worst_spans


def test_no_errors_to_show_is_no_error(sample):
    dev = sample.splits[2].dev
    assert "None" in worst_spans(dev, dev)
    assert "None" in worst_spans(dev[:0], dev[:0])


def test_text_goes_into_html_as_text():
    marked = highlight("<b>If</b> so & so", (0, 8, 7, 11))
    page = table(pd.DataFrame({"<i>": pd.Series([marked, "<script>"], dtype=object)}))
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert page.count("<span title=") == 3
    assert marked.striptags() == "<b>If</b> so & so"
