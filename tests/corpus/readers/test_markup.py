"""Web pages, Markdown, mail and Word files."""

import socket
from email.message import EmailMessage

import pytest
from helpers.reading import HEARD, NO, TALK, YES, flat, said, texts, word_file

from ifonly.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A reader opened a connection."))


@pytest.mark.parametrize(
    "page",
    [
        "<p>Had we run,\n   we <b>wo</b>uld have won.<p>The shop is shut today.",
        "<div><span>Had we run,&nbsp;we would have won.</span></div><!-- Not this. --><div>" + NO,
        f"<header><a>Our site</a></header><nav>Home</nav><main><p>{YES}<p>{NO}</main><footer>Legal</footer>",
        f"<table><tr><td>{YES}<td>{NO}</table><div hidden>Cookies</div><p style='display:none'>Hidden",
        f'<p>Had we run,<sup><a href="#n1">[1]</a></sup> we would have won.<sup>2</sup> {NO}',
        f'<p>Had we run,<a href="#_ftn1">[1]</a> we would have won.<pre><code>x</code></pre><pre>{NO}</pre>',
        f"<?xml version='1.0'?><html><title>T</title><body>{'<div>' * 3000}{YES}</body></html><p>{NO}",
        f'<img src="http://127.0.0.1:9/a.png" alt="No"><script src="a.js">x()</script>{YES}<br>{NO}',
    ],
    ids=["unclosed", "divs", "site", "hidden", "wiki", "saved from word", "deep", "active"],
)
def test_a_page_gives_only_what_a_reader_reads(page):
    assert flat(page, ".html") == [YES, NO]


def test_a_power_is_no_footnote_mark():
    assert flat("<p>It has 40 m<sup>2</sup> of land<sup>3</sup> in all.", ".html") == [
        "It has 40 m2 of land in all."
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"+++\ntitle = 'A'\n+++\n\n> Had we *run*, we [would][w]\n> have won.\n\n1. {NO}\n\n[w]: http://a.example\n",
        f"---\r\ntitle: A\r\n---\r\n![A chart](a.png)\r\n\r\n    code()\r\n\r\n{YES}<br>{NO}\r\n",
        f"Had we run,[^1] we would have won.\n\n<!-- Not this. -->\n\n[^1]: {NO}",
        f"| {YES} |\n|---|\n\n<details><p>{NO}</p></details>\n\n~~~\ncode()\n~~~",
    ],
)
def test_markdown_gives_only_its_prose(text):
    assert flat(text, ".md") == [YES, NO]


def mail(body, subject="Race", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", subject
    message.set_content(body, **options)
    return message


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (
            f"{YES} {NO}\n\nOn Mon, 3 Mar 2025 at 09:00, Bob <bob@example.org>\nwrote:\n\n> Old.\n>> Older.",
            {},
        ),
        (f"> A question?\n{YES}\n\n> Another?\n{NO}\n-- \nAnn Lee, Director", {"cte": "base64"}),
        (f"{YES}\n\n{NO}\n\n-----Original Message-----\nFrom: Bob\nSent: Monday\n\nOld.", {}),
        (
            f"{YES}\n\n{NO}\n\n________________\nFrom: Bob\nSent: Monday\nTo: Ann\n\nOld.",
            {"charset": "cp1252"},
        ),
        (f"Had we run, we \nwould have won. {NO}", {"params": {"format": "flowed"}}),
        (f"<p>{YES}</p><div>{NO}</div><div>On 3 May, Bob wrote:</div><blockquote>Old.", {"subtype": "html"}),
        (
            f"<p>{YES} {NO}</p><hr><div><b>From:</b> Bob<br>\n<b>Sent:</b> Monday</div><p>Old.",
            {"subtype": "html"},
        ),
        (
            f"{YES}\n\n------ Forwarded message ------\nFrom: Bob\nDate: Monday\n\n{NO}",
            {"subject": "Fwd: Race"},
        ),
    ],
    ids=["gmail", "inline", "outlook", "outlook web", "flowed", "html", "outlook html", "forwarded"],
)
def test_a_mail_gives_only_what_its_sender_wrote(body, options):
    assert flat(mail(body, **options).as_bytes(), ".eml") == [YES, NO]


def test_of_a_mails_parts_one_is_read_and_attachments_are_reported():
    message = mail("The café is shut.")
    message.add_alternative("<p>The café is shut.</p>", subtype="html")
    message.add_attachment(NO, filename="notes.txt")
    with pytest.warns(InputWarning, match="attachments are not read: notes.txt"):
        assert texts(message.as_bytes(), ".eml") == ["The café is shut."]


def test_tracked_changes_count_as_accepted_and_fields_show_their_result():
    body = (
        "<p><r><t>Had we run, </t></r><del><r><delText>they</delText></r></del><ins><r><t>we</t></r></ins>"
        "<r><instrText>PAGEREF x</instrText><t> would have won.</t></r></p>"
    )
    assert texts(word_file(body), ".docx") == [YES]


def test_a_mail_keeps_what_only_looks_like_an_earlier_one():
    assert flat(mail(f"From: Leeds\nTo: Rome\n\n{YES}").as_bytes(), ".eml")[-1] == YES
    quoting = f"<p>{NO}</p><blockquote>{YES}</blockquote>"
    assert flat(mail(quoting, subtype="html").as_bytes(), ".eml") == [NO, YES]
    assert flat(mail(quoting, "RE: Race", subtype="html").as_bytes(), ".eml") == [NO]


def test_an_earlier_mails_headers_may_be_paragraphs():
    body = f"<p>{YES}<p>From: Bob<p>To: Ann<p>Sent: Monday<p>Old."
    assert flat(mail(body, subtype="html").as_bytes(), ".eml") == [YES]


def test_a_rule_at_the_top_of_markdown_opens_no_front_matter():
    assert flat(f"---\n\n{YES}\n\n---\n\n{NO}\n", ".md") == [YES, NO]


def test_a_simple_field_shows_its_result():
    body = "<p><r><t>Had we run, </t></r><fldSimple><r><t>we would have won.</t></r></fldSimple></p>"
    assert texts(word_file(body), ".docx") == [YES]


@pytest.mark.parametrize(("value", "sentences"), [("", [YES]), ('val="0"', [NO, YES])])
def test_hidden_text_is_left_out(value, sentences):
    body = f"<p><r><rPr><vanish {value}/></rPr><t>{NO} </t></r><r><t>{YES}</t></r></p>"
    assert texts(word_file(body), ".docx") == sentences


def test_a_drop_cap_joins_its_word_and_another_frame_does_not():
    body = '<p><pPr><framePr dropCap="{}"/></pPr><r><t>{}</t></r></p><p><pPr/><r><t>{}</t></r></p>'
    assert texts(word_file(body.format("drop", YES[0], YES[1:])), ".docx") == [YES]
    assert texts(word_file(body.format("none", "Sales", YES)), ".docx") == ["Sales", YES]


@pytest.mark.parametrize("header", ["Time Speaker Text", "Timespan Content Speaker", "Speaker Transcript"])
def test_a_transcript_in_a_table_has_speakers_in_any_column(header):
    rows = [header.split()] + [
        [{"Ti": f"0:0{at}", "Sp": name}.get(column[:2], words) for column in header.split()]
        for at, (name, words) in enumerate(TALK)
    ]
    cells = ("".join(f"<tc><p><r><t>{cell}</t></r></p></tc>" for cell in row) for row in rows)
    assert said(word_file(f"<tbl><tr>{'</tr><tr>'.join(cells)}</tr></tbl>"), ".docx") == HEARD


def test_a_table_within_a_turn_is_read_once():
    page = "<table><tr><td>Speaker<td>Text<tr><td>Ann<td>{}</table>"
    assert texts(page.format(page.format(YES)), ".html").count(YES) == 1
