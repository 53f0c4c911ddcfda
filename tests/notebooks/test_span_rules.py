import pytest
from helpers.notebook_cells import definitions

from ifonly.columns import offsets_fault
from ifonly.models.parses import parse

rules = definitions("10_spans_deptree")


def texts(sentence, offsets):
    return [sentence[start : end + 1] for start, end in (offsets[:2], offsets[2:])]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (
            "If we had left earlier, we would have caught it.",
            ["If we had left earlier", "we would have caught it"],
        ),
        ("We would have won if he had played.", ["if he had played", "We would have won"]),
        ("Had she known, she would have stayed.", ["Had she known", "she would have stayed"]),
        ("Without the map, we would have been lost.", ["Without the map", "we would have been lost"]),
        ("I wish it had snowed.", ["I wish it had snowed", ""]),
        ("He said that we should have waited.", ["we should have waited", ""]),
    ],
)
def test_the_clause_rule(sentence, expected):
    assert texts(sentence, rules.clause_rule(sentence, *parse([sentence]))) == expected


def test_the_if_rule_runs_to_the_last_word_under_its_head():
    sentence = "If we had taken the early train, we would be home."
    assert (
        texts(sentence, rules.if_rule(sentence, *parse([sentence])))[0] == "If we had taken the early train"
    )


@pytest.mark.parametrize(
    "sentence", ["if", "?!", "if , would", " I  wish ", "Would if", "but for", "Had", "🚂🚂"]
)
def test_rules_give_a_legal_row_for_anything(sentence):
    for rule in rules.RULES.values():
        assert offsets_fault(rule(sentence, *parse([sentence])), len(sentence)) is None


def test_the_override_replaces_the_antecedent_only_after_an_if():
    with_if, wish = "We would be home if we had left.", "I wish it had snowed."
    assert texts(with_if, rules.override_antecedent(with_if, *parse([with_if]), (3, 7, 0, 15))) == [
        "if we had left",
        "We would be home",
    ]
    assert rules.override_antecedent(wish, *parse([wish]), (2, 9, -1, -1)) == (2, 9, -1, -1)
