"""Word, PDF, HTML, mail and Markdown.

In documents/, pandoc made the .txt, .html and .docx from ferry.md. LibreOffice made the PDFs from the .docx,
with a running head, page numbers and hyphenation; the one in two justified columns lacks the table.
"""

import io
import re
import socket
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from helpers import paths
from helpers.reading import NO, YES, flat, items, texts

from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables import sources

FOLDER = paths.DOCUMENTS
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A reader opened a connection."))


def ferry(name):
    return flat((FOLDER / name).read_bytes(), Path(name).suffix)


@pytest.mark.parametrize("name", ["ferry.html", "ferry.docx", "ferry.pdf"])
def test_every_format_gives_the_same_sentences(name):
    assert ferry(name) == ferry("ferry.md") and len(ferry(name)) == 74


def test_columns_and_plain_text_give_them_too_but_for_the_table():
    sentences = ferry("ferry.md")
    del sentences[sentences.index("Item") : sentences.index("I wish I had bought a generator.") + 1]
    assert ferry("ferry-columns.pdf") == sentences
    plain = [re.sub(r"^- |\[\d\] ?", "", sentence) for sentence in ferry("ferry.txt")]
    assert [sentence for sentence in plain if sentence in sentences] == sentences


@pytest.mark.parametrize(
    ("name", "column", "place"),
    [("ferry.pdf", "page", 3), ("ferry.docx", "paragraph", 32), ("ferry.md", "line", 47)],
)
def test_findings_say_where(name, column, place):
    found = items((FOLDER / name).read_bytes(), Path(name).suffix)
    [item] = (item for item in found if item.sentence.startswith("The traffic does not"))
    assert item.fields == {column: place, "start": 68, "end": 136}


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


def word_file(body):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr("word/document.xml", f'<document xmlns="{namespace}"><body>{body}</body></document>')
    return saved.getvalue()


def test_tracked_changes_count_as_accepted_and_fields_show_their_result():
    body = (
        "<p><r><t>Had we run, </t></r><del><r><delText>they</delText></r></del><ins><r><t>we</t></r></ins>"
        "<r><instrText>PAGEREF x</instrText><t> would have won.</t></r></p>"
    )
    assert texts(word_file(body), ".docx") == [YES]


def test_a_transcript_in_a_word_file_has_speakers():
    turns = [("Ann Lee   0:03", YES), ("Bob Ray   0:09", NO)]
    body = "".join(f"<p><r><br/><t>{label}</t><br/><t>{said}</t></r></p>" for label, said in turns)
    found = items(word_file(body), ".docx")
    assert [(item.fields["speaker"], item.fields["paragraph"], item.sentence) for item in found] == [
        ("Ann Lee", 1, YES),
        ("Bob Ray", 2, NO),
    ]


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        (".pdf", (FOLDER / "locked.pdf").read_bytes(), "is encrypted"),
        (".pdf", (FOLDER / "ferry.pdf").read_bytes()[:3000], "is damaged"),
        (".docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "is encrypted"),
        (".docx", (FOLDER / "ferry.docx").read_bytes()[:3000], "is damaged"),
        (".docx", word_file("<p><r><t>Unclosed"), "is damaged"),
        (".docx", word_file("<p/>"), "scanned pages"),
        (".eml", b"From: a@example.org\nContent-Type: application/pkcs7-mime\n\nMIAG", "is encrypted"),
        (".eml", NO.encode(), "no mail headers"),
        (".html", b"GIF89a\0\0", "not text"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_has_its_cause_named(suffix, content, cause):
    with pytest.raises(IfonlyError, match=rf"a\{suffix}.*{cause}"):
        items(content, suffix)


@pytest.mark.parametrize("suffix", [".docx", ".pdf", ".html", ".md", ".eml", ".vtt"])
def test_the_limit_on_size_holds(monkeypatch, suffix):
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 5000)
    with pytest.raises(IfonlyError, match="the limit is"):
        items(word_file("<p/>" * 2000) if suffix == ".docx" else "a" * 5001, suffix)


def test_markup_in_a_cell_is_read_and_offsets_count_it():
    cell = (
        "It said &quot;shut.&quot;<BR><br />Had we <i>run</i>, we would&amp;#39;ve won.<p>a < b &copy=1</p>"
    )
    found = items(f'text\n"{cell}"\n')
    assert [item.sentence for item in found] == [
        'It said "shut."',
        "Had we run, we would've won.",
        "a < b &copy=1",
    ]
    assert cell[: found[0].fields["end"] + 1] == "It said &quot;shut.&quot;"
    assert cell[found[1].fields["start"] : found[1].fields["end"] + 1].endswith("would&amp;#39;ve won.")


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (f'"id","text"\n"1",7,"{YES}"\n"2",8,"{NO}"\n', ".csv"),
        (f'"text"\n"doc3";"{YES}"\n"doc9";"{NO}"\n', ".csv"),
        (f"id\ttext\n1\t7\t{YES}\n2\t8\t{NO}\n", ".tsv"),
    ],
)
def test_rs_row_names_need_no_header_cell(content, suffix):
    assert texts(content, suffix) == [YES, NO]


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
