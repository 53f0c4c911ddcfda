"""The PDF reader, on pages that the tests draw. `test_documents.py` compares it with the other formats."""

import warnings

import pytest
from helpers.pdfs import Piece, column, draw_pdf
from helpers.reading import NO, YES, flat, items

from ifonly.corpus.readers.pdf import RunningHeadWarning
from ifonly.errors import IfonlyError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")

# Each line after the first begins with a capital, so only the layout shows that the sentence goes on.
LINES = [
    "If the council had listened to",
    "Mrs. Amory when she wrote from",
    "Corrin last spring, the island",
    "Ferry Company would be afloat.",
]
WHOLE = " ".join(LINES)
NOTE = ["The letter was sent on to the old Harbour", "Office, where nobody ever opened it."]


def read(*pages, **options):
    return flat(draw_pdf(*pages, **options), ".pdf")


@pytest.mark.parametrize("step", [10, 12, 18, 24, 27])
def test_a_sentence_runs_on_at_any_line_spacing(step):
    assert read(column(LINES, step=step)) == [WHOLE]


def test_stretched_lines_and_slightly_different_sizes_keep_their_order():
    pieces = column(LINES)
    stretched = [piece._replace(stretch=0.95 if at % 2 else 1.03) for at, piece in enumerate(pieces)]
    resized = [piece._replace(size=10.5 if at % 2 else 10) for at, piece in enumerate(pieces)]
    assert read(stretched) == read(resized) == [WHOLE]


@pytest.mark.parametrize("word", ["a", "U. S.", "Dr.", "(1968)", "Agency:", "12."])
def test_a_full_line_goes_on_whatever_word_comes_next(word):
    lines = ["We would have heard of it from", f"{word} and from the rest of them."]
    assert " ".join(read(column(lines))) == " ".join(lines)
    assert read(column(lines))[0].startswith(f"{lines[0]} {word}")


def test_a_short_line_a_gap_and_a_bullet_each_end_a_line_without_a_stop():
    long, other = "Repairs to the quay and the slipway", "Wages of the crew for eleven weeks"
    assert read(column(["Costs", YES])) == ["Costs", YES]
    assert read([(72, 700, long), *column(LINES, y=676)]) == [long, WHOLE]
    assert read(column([f"\u2022 {long}", f"\u2022 {other}"])) == [long, other]


def test_the_items_of_a_list_or_of_a_table_of_contents_stay_apart():
    lead = "These things went wrong in the winter of that year."
    listed = ["The shaft was not inspected", "Nobody had ordered a spare"]
    assert read([(72, 720, lead), *column(listed, step=20)]) == [lead, *listed]
    contents = ["What happened ............... 1", "What it cost ................ 7"]
    assert read(column(contents)) == contents


def test_a_line_without_a_stop_does_not_run_on_past_the_text_below_it():
    page = [*column(LINES[:2]), *column(["Ann Lee", "Corrin", YES], y=664, step=24)]
    assert read(page) == [" ".join(LINES[:2]), "Ann Lee", "Corrin", YES]


def test_a_table_may_interrupt_a_sentence_within_a_column():
    table = [(72, 664, "Year"), (172, 664, "Trips"), (72, 640, "Table 1: Trips.")]
    page = [*column(LINES[:2]), *table, *column(LINES[2:], y=610)]
    assert read(page) == [WHOLE, "Year", "Trips", "Table 1: Trips."]


def test_a_short_last_line_may_end_left_of_the_indent():
    assert read([(160, 700, "The letter would have gone to"), (72, 676, "Corrin.")]) == [
        "The letter would have gone to Corrin."
    ]


def test_a_sentence_runs_into_a_quotation_that_is_set_off():
    lead = ["The rule that the council made in", "that year says that"]
    quotation = ["\u201cNo boat shall sail without a", "spare shaft.\u201d"]
    assert read(column(lead) + column(quotation, x=90, y=668)) == [" ".join(lead + quotation)]
    assert read([(72, 700, "The first winter", 14), *column(quotation, y=670)])[0] == "The first winter"


@pytest.mark.parametrize("caption_size", [9, 10])
@pytest.mark.parametrize("is_on_next_page", [False, True])
def test_a_sentence_passes_a_table_and_its_caption(caption_size, is_on_next_page):
    table = [(320, 700, "Year"), (420, 700, "Trips"), (320, 688, "First"), (420, 688, "410")]
    caption = "Table 1: Trips that the ferry made."
    rest = [*table, (320, 665, caption, caption_size), *column(LINES[2:], x=320, y=635)]
    pages = [column(LINES[:2]), rest] if is_on_next_page else [column(LINES[:2]) + rest]
    assert read(*pages) == [WHOLE, "Year", "Trips", "First", "410", caption]


def test_a_sentence_passes_a_caption_that_spans_two_columns():
    caption = "Figure 2: The route of the ferry between Harwell Point and the island."
    assert read(column(LINES[:2]), [(72, 700, caption), *column(LINES[2:], y=670)]) == [WHOLE, caption]


def test_a_heading_on_the_next_page_ends_a_line_without_a_stop():
    pages = [(72, 100, LINES[0])], [(72, 700, "Costs", 14), (72, 670, NO)]
    assert read(*pages) == [LINES[0], "Costs", NO]


@pytest.mark.parametrize("mark", [Piece(68, 103, "7", 5), Piece(62, 100, "7", 8)], ids=["raised", "level"])
def test_a_sentence_and_its_footnote_both_run_on_to_the_next_page(mark):
    first = [*column([NO, NO, *LINES[:2]]), mark, (72, 100, NOTE[0], 8)]
    second = [*column([*LINES[2:], YES]), (72, 110, "_" * 12, 8), (72, 100, NOTE[1], 8)]
    found = [(item.fields["page"], item.sentence) for item in items(draw_pdf(first, second), ".pdf")]
    assert found == [(1, NO), (1, NO), (1, WHOLE), (2, YES), (1, " ".join(NOTE))]


def test_a_word_is_joined_over_a_hyphen_unless_the_hyphen_is_its_own():
    lines = [
        "A long-term plan and a warn-",
        "ing would have had a long-",
        "term effect on all twenty-",
        "one.",
    ]
    assert read(column(lines)) == [
        "A long-term plan and a warning would have had a long-term effect on all twenty-one."
    ]


def test_a_wide_space_after_a_stop_starts_no_cell():
    page = [(72, 700, "Nobody came."), (160, 700, "Had we run, we would"), (72, 688, "have won.")]
    assert read(page) == ["Nobody came.", YES]


def test_a_letter_that_is_drawn_last_goes_back_to_its_line():
    page = [*column(["The ferry did not sail.", "wish that it had.", NO]), (222, 700, "I")]
    assert read(page) == ["The ferry did not sail.", "I wish that it had.", NO]


def test_heads_that_count_the_pages_are_dropped_and_reported():
    first = [(72, 750, "Causes"), (500, 750, "41"), *column(LINES[:2]), (72, 40, "Draft, page 1 of 2")]
    second = [(72, 750, "42"), (400, 750, "Costs"), *column(LINES[2:]), (72, 40, "Draft, page 2 of 2")]
    with pytest.warns(RunningHeadWarning, match="left out: 4, such as 'Causes'"):
        assert read(first, second) == [WHOLE]


def test_a_footer_that_is_a_sentence_is_dropped_if_it_recurs_twice():
    pages = [
        [(72, 700 - at, text), (72, 40, "Do not copy.")] for at, text in enumerate([YES, NO, WHOLE[:30]])
    ]
    with pytest.warns(RunningHeadWarning, match="left out: 3"):
        assert read(*pages) == [YES, NO, WHOLE[:30]]


@pytest.mark.parametrize(
    "openings",
    [
        ["With 2 boats we would have sailed.", NO, "With 5 boats we would have sailed."],
        ["Yes, it would.", NO, "Yes, it would."],
        ["Ferries of 1974", NO, "Ferries of 1998"],
    ],
    ids=["other number", "by chance", "no sentence"],
)
def test_first_lines_that_only_resemble_each_other_are_kept(openings):
    pages = [
        [opening, f"Nothing at all happened in the month of {month}."]
        for opening, month in zip(openings, ["May", "June", "July"], strict=True)
    ]
    assert read(*(column(page, step=24) for page in pages)) == [line for page in pages for line in page]


def test_a_tables_first_row_on_each_page_is_no_running_head():
    pages = [
        [(72, 700, "1"), (200, 700, YES), (72, 670, "Sum")],
        [(72, 700, "2"), (200, 700, NO), (72, 670, "Mean")],
    ]
    assert {YES, NO} < set(read(*pages))


@pytest.mark.parametrize("first", [1, 395])
@pytest.mark.parametrize("is_drawn_apart", [False, True])
def test_line_numbers_are_dropped_beside_a_stamp(first, is_drawn_apart):
    lines = column([*LINES, YES, NO], step=24)
    numbers = column([str(first + at) for at in range(6)], x=40, step=24)
    pieces = (
        numbers + lines
        if is_drawn_apart
        else [each for pair in zip(numbers, lines, strict=True) for each in pair]
    )
    assert read([(10, 770, "FILED"), *pieces]) == ["FILED", WHOLE, YES, NO]


def test_a_pleading_may_have_more_lines_than_numbers():
    numbers = column([str(number) for number in range(1, 9)], x=40, step=24)
    assert read(numbers + column(LINES * 4, y=703)) == [WHOLE] * 4


def test_a_deposition_keeps_its_speakers_and_loses_its_word_index():
    lines = ["Q. Did you run?", "A. No. Had we run, we", "would have won.", "Q. And the shop?", f"A. {NO}"]
    numbered = column([f"{number}    {line}" for number, line in enumerate(lines, start=1)], step=24)
    index = column(["run 1:1,2", "shop 1:4 1:5", "shut 1:5", "today 1:5", "won 1:3"])
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = items(draw_pdf(numbered, index), ".pdf")
    assert "a.pdf: pages of a word index were left out: 1, from page 2 on." in [
        str(w.message) for w in caught
    ]
    assert [(item.fields["speaker"], item.sentence) for item in found][2:] == [
        ("A", YES),
        ("Q", "Q. And the shop?"),
        ("A", f"A. {NO}"),
    ]


def test_prose_with_many_times_is_no_word_index():
    lines = [f"The ferry would have left at {hour}:15." for hour in range(4, 10)]
    assert read(column(lines)) == lines


def test_a_scan_without_text_is_refused():
    with pytest.raises(IfonlyError, match="is a scan"):
        read([], pictures={1: (612, 792)})


@pytest.mark.parametrize("stamps", [[], ["RECEIVED", "Clerk of Court", "3 May", "Page 2"]])
def test_a_page_that_is_mostly_a_picture_is_reported_whatever_is_stamped_on_it(stamps):
    with pytest.warns(InputWarning, match="need OCR: 1, from page 2"):
        assert read([(72, 500, YES)], column(stamps, step=30), pictures={2: (600, 700)})[0] == YES


def test_a_logo_and_a_scan_with_its_text_need_no_ocr():
    assert read([(72, 700, YES)], pictures={1: (100, 100)}) == [YES]
    assert read(column(LINES * 6), pictures={1: (612, 792)}) == [WHOLE] * 6


def test_ligatures_that_the_font_does_not_name_are_restored():
    lines = ["The \x1crst o\x1ber re\x1dects the speci\x1cc bene\x1cts", "of the o\x1ece and its sta\x1b."]
    assert read(column(lines)) == [
        "The first offer reflects the specific benefits of the office and its staff."
    ]


def test_other_unnamed_letters_are_reported_and_never_guessed():
    # This font lacks "ti", so the last word is "tile" and not "file".
    with pytest.warns(InputWarning, match="do not name: 3, such as 'sta\ufffdon'"):
        assert read([(72, 700, "The sta\x1con would have had \x1cme to mend the \x1cle.")]) == [
            "The sta\ufffdon would have had \ufffdme to mend the \ufffdle."
        ]
