import pytest
from helpers.reading import NO, YES, items, texts
from helpers.tables import each_grid, table

from ifonly.errors import IfonlyError, InputWarning

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


@each_grid
def test_a_row_of_data_never_becomes_the_header(save, suffix):
    rows = [["kind", "post"], ["story", YES], ["comment", "Same"], ["text", NO], ["story", NO]]
    assert texts(save(*rows), suffix) == [YES, "Same", NO, NO]
    assert texts(save(["post"], [YES], ["comment"], [YES], [YES]), suffix) == [YES, "comment", YES, YES]
    with pytest.raises(IfonlyError, match="no header"):
        texts(save([1, "comment", YES], [2, "story", NO]), suffix)


@each_grid
@pytest.mark.parametrize(
    "title", [["Spring"], ["Comment:", "by May"], ["Comment"], ["Who", "", "What"], ["Exported", "2020"]]
)
def test_a_title_is_skipped_and_reported(save, suffix, title):
    with pytest.warns(InputWarning, match=f"row 1: skipped as a title: '{title[0]}"):
        assert texts(save(title, ["id", "town", "post"], [1, "Ayr", YES], [2, "Rye", NO]), suffix) == [
            YES,
            NO,
        ]


def test_ragged_rows_do_not_turn_the_header_into_a_title():
    with pytest.raises(IfonlyError, match="row 2: 3 cells, but the header has 2"):
        texts(f"id,post\n1,{YES}\n2,{YES}\n")


@each_grid
@pytest.mark.parametrize("import_ids", [[], [['{"ImportId":"startDate"}', '{"ImportId":"QID1_TEXT"}']]])
def test_qualtrics(save, suffix, import_ids):
    content = save(
        ["StartDate", "Q1"], ["Start Date", "Tell us what you regret."], *import_ids, ["2020", YES]
    )
    with pytest.warns(InputWarning, match="survey's header"):
        assert texts(content, suffix) == texts(content, suffix, column="Tell us what you regret.") == [YES]


@each_grid
def test_surveymonkey(save, suffix):
    questions = ["Respondent ID", "What would you have changed?", "Which days?", "", ""]
    choices = ["", "Open-Ended Response", "Monday", "Friday", "Other (please specify)"]
    content = save(questions, choices, ["11", YES, "Monday", "", ""], ["12", NO, "", "Friday", "Never"])
    with pytest.warns(InputWarning, match="row 2: .*survey's header"):
        first, second = items(content, suffix)
    assert (first.sentence, second.sentence) == (YES, NO)
    assert second.fields["Which days? - Other (please specify)"] == "Never"


def test_a_question_may_name_a_column_beside_a_timestamp():
    assert texts(table(["Timestamp", "What would you have done?"], ["1/2/2020 9:00", YES])) == [YES]
