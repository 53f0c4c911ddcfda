"""Line breaks within and between sentences. In the examples, a bar marks each end."""

import pytest
from helpers.splitting import assert_split_at_bars

ACROSS_LINES = {
    "before I": "If the night train had not been held up for hours\nI would have slept.| We sat.",
    "before a name": "We would have had a much better time of it there had\nAnna come.",
    "after a title": "If we had asked Mr.\nHale, he would have come.",
    "after initials": "If it had not been for the long delay, the U.S.\nNavy would have sailed in June.",
    "before a number": "We would have moved to the coast in the spring of\n1998.| It was not to be.",
    "before a dash": "We would have moved to the coast in the early spring\n- or so we said - but never did.",
    "before a colon": "We would have moved to the coast but for one small\nthing: the house did not sell.",
    "narrow": "If the shop\nhad stocked\nit on Monday\nI would have\nbought two.",
    "uneven": "If the town had mended the old bridge by late\nautumn then\nwe would have crossed.",
    "no last stop": "If the town had mended the old bridge by late\nautumn then we would have crossed",
    "lower case prose": "if the town had mended the old bridge by late\nautumn we would have crossed.| oh.",
    "capitals": "IF THE COUNCIL HAD MENDED THE OLD BRIDGE\nLAST YEAR WE WOULD HAVE CROSSED.",
    "a quoted mail": "> If the council had mended the old bridge by late\n> autumn we would have crossed.",
    "a page break": "It shut.| If they had mended it last\n\n\nwinter, we would have crossed.",
    "a form feed": "It shut.| If they had mended it before last\n\n\fChristmas, we would have crossed.",
    "a page number": "If they had mended the bridge in\n\n- 12 -\n\fthe autumn, we would have crossed.",
    "a page break before a name": "If they had sent the plans for the new bridge to\n\nParis, we would know.",
    "a page break before I": "If they had sent the plans for the new bridge in time,\n\nI would have known.",
    "double spacing": "If they had mended the bridge\n\nlast winter, we would have\n\ncrossed.|\n\nWe swam.",
    "paragraphs": "We left without a word to anyone in the house|\n\nThe road was dark.|\n\nwe ran.",
    "a paragraph that ends in initials": "We sold most of it in the U.S.|\n\nChina bought the rest.",
    "headings": "Annual Report|\nSales rose everywhere.|\n\n# Costs|\nrent went up.|\n\nOutlook|\n\nfine.",
    "a long heading": "What we learned from the survey of our members|\nThe hall was cold.",
    "an underlined heading": "Costs|\n-----|\nRent went up.",
    "a letter": "Dear Ann,|\nI wish I had written sooner.",
    "answers": "should have had a longer break for the lunch|\nmore seats|\nwish i had|\nall good",
    "even answers": "the room was much too cold|\nthe talks ran over by a lot|\nwish we had had more time",
    "answers with a stop": "more seats|\nif the bus had come on time i would have made it|\nno|\nall good.",
    "answers with capitals": "More coffee would help|\nBetter chairs up front|\nShorter talks, too.",
    "answers with I": "The talks were much too long for one afternoon|\nI wish I had left|\nnothing else",
    "mixed answers": "Wish the talks had been a good deal shorter|\nnothing|\nmore coffee|\nAll good.",
    "answers with stops": "too long.|\nif the bus had come on time i would have made it|\nnothing.",
    "a whole conditional": "If it had been warmer I would have stayed|\nI would have liked more tea",
    "a chat with p.m.": "[1/2/24, 7:02 p.m.] Al: so late|\n[1/2/24, 7:03 p.m.] Bo: you should have run",
    "a long post": f"Hi!|\n{'come to our sale ' * 9}x.org/a|\nI wish I was there.|\nNo.|\nOk then.",
    "posts": "Nice!|\nIf it had been a little warmer we might have swum|\nlol no.|\nSo true.|\nwhat?|\nYes.",
    "names": "The Office of the County Clerk\nRecords would have kept them\nfor us.",
    "a citation": "The court in Ott, 2 F.3d 8, 11 (1st Cir.\n1994), would have held the same.",
    "a footnote before a break": "It rained all through the first week.12|\nWe stayed in.",
    "a note before a break": "It rained all through the first week.[citation needed]|\nWe stayed in.",
    "wrapped twice": "If they had mended the bridge by\nlate\nautumn, we would have gone over\nit.",
    "chat": "ann: if we had left at six like i said we should,|\nbo: we would still be late|\nann: true.",
    "timed chat": "[10:02] ann: wish i had seen the|\n[10:03] bo: the what|\n10:04 <cy> the game.",
    "exported chat": "3/4/24, 10:02 - Ann: wish i had gone and|\n3/4/24, 10:03 - Bo: me too.",
    "a wrapped bullet": "Notes:|\n- if we had left earlier we\n  would have won|\n- more seats",
}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("kind", ACROSS_LINES)
def test_lines_are_joined_only_within_a_sentence(kind, ending):
    assert_split_at_bars(ACROSS_LINES[kind].replace("\n", ending))


@pytest.mark.parametrize("mark", [*"-*+•◦▪–—→✓➤·o\uf0b7👉", "1.", "2)", "(a)", "iv.", "[3]", "[ ]", "1.2."])
def test_items_stay_apart_whatever_their_mark(mark):
    items = [
        "if we had booked the larger room for the talks,",
        "more seats would have helped and",
        "that is all.",
    ]
    assert_split_at_bars("|\n".join(f"{mark} {item}" for item in items))
