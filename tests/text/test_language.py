"""Telling foreign sentences from English ones."""

import unicodedata

import pytest

from ifonly.text.language import is_foreign


@pytest.mark.parametrize(
    "sentence",
    [
        "Wenn wir früher losgefahren wären, hätten wir den Zug erreicht.",
        "No puedo abrirlo.",
        "Muy bonito.",
        "EL PAQUETE NUNCA LLEGÓ A MI CASA",
        "Il faudrait\nrevenir demain\x07 matin.",
        unicodedata.normalize("NFD", "Tôi rất thích món này."),
        "Mae'r tywydd yn braf iawn heddiw yng Nghymru.",
        "Нет.",
        "Мой новый iPhone 15 сломался.",
        "我在2019年买了这本书",
        "यह किताब बहुत अच्छी है।",
    ],
)
def test_another_language_is_foreign_in_any_script_and_at_any_length(sentence):
    assert is_foreign(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "",
        "12.5 / 7",
        "Ugh.",
        "Oh ok, nah.",
        "shoulda coulda woulda",
        "Giuseppe Tomasi di Lampedusa met Małgorzata Wiśniewska.",
        "See Quiñones v. Echevarría, 12 F.3d 34 (1st Cir. 1990).",
        "It has a certain je ne sais quoi about it.",
        "She said спасибо and left the shop.",
        "I wish I had said « je ne regrette rien, mais il faut que je parte tout de suite ».",
        "Run os.makedirs(tmp_dir, exist_ok=True) first.",
        "β = 0.3, χ2 = 4.1",
        "A bell \x07 and half an emoji \ud83d",
    ],
)
def test_english_with_names_code_slang_or_a_foreign_phrase_is_not(sentence):
    assert not is_foreign(sentence)
