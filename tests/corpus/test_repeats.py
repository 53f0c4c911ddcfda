from ifonly.corpus.repeats import RepeatFinder, sentence_hash


def sentences(numbers):
    return [f"The clerk read item {number} of the list aloud." for number in numbers]


def report(**documents):
    finder = RepeatFinder()
    for name, texts in documents.items():
        for text in texts:
            finder.add(name, sentence_hash(text))
    return finder.finish()


def test_a_copy_is_found_despite_corrections_and_other_line_breaks():
    corrected = [text.upper().replace(" ", "\n") for text in sentences(range(100, 2100))]
    warning = report(a=sentences(range(2000)), b=sentences(range(5000, 7000)), c=corrected)
    assert warning.endswith(": c repeats a.")


def test_boilerplate_and_quotations_make_no_copy_and_hide_none():
    a, b = sentences(range(100)), sentences([*range(50), *range(200, 250)])
    assert report(a=a, b=b, quotation=a[:10]) == ""
    assert report(a=a, b=b, c=b).endswith(": c repeats b.")


def test_short_texts_may_be_equal_by_chance():
    short = ["Thank you.", "Yes.", "Works well.", *sentences(range(2))]
    assert report(a=short, b=short) == ""


def test_many_copies_are_counted_and_a_few_are_named():
    warning = report(**{f"copy{number}": sentences(range(5)) for number in range(101)})
    assert "nearly: 100." in warning and warning.endswith("copy5 repeats copy0; and 95 more.")
