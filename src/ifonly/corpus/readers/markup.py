"""Read the paragraphs of web pages, Word files, Markdown and mail. Nothing is fetched or run for them."""

import email.policy
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from ifonly.corpus.readers.passages import Passage, is_footnote_mark
from ifonly.errors import IfonlyError
from ifonly.tables.sources import VAGUE_ENCODINGS, open_zip, read_text, read_whole, warn

_BLOCK = re.compile(
    "p|div|h[1-6]|li|[uod]l|d[td]|t[dhr]|table|caption|blockquote|pre|hr|center|address|details|summary"
    "|article|section|main|aside|header|footer|figure|figcaption|form|legend"
)
# A reader does not see these, or passes over them: code, menus and controls.
_UNREAD = re.compile(
    "title|script|style|template|noscript|iframe|svg|annotation|del|rt|nav|button|select|textarea"
)
_UNREAD_ROLES = ("navigation", "banner", "contentinfo", "doc-noteref", "doc-backlink")
_LINKED_MARK = re.compile(r"\[\w{1,4}\]|\W{1,3}")  # Such a link leads to a footnote, or back from one.
_TURN_COLUMN = re.compile(  # A transcript in a table has these names in its header.
    r"(?i)(?P<time>time ?(?:span|stamp|code)?|start(?: time)?)|(?P<speaker>speaker(?: name| id)?|participant)"
    r"|(?P<text>content|text|transcript(?:ion)?|utterance|dialogue|speech)"
)
_HIDDEN_RUNS = "//*[local-name()='r'][*/*[local-name()='vanish'][not(@*[.='0' or .='false' or .='off'])]]"
# A large first letter is a paragraph of its own, before the rest of its word.
_DROP_CAPS = "//*[local-name()='p'][*/*/@*[local-name()='dropCap'][.!='none']][following-sibling::*[1]]"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # A file with a password is wrapped in Office's older format.

# "> text", or "On 3 May, Bob wrote:".
_QUOTED_LINE = re.compile(r"(?m)^(?: *>.*|(?:On (?=.{0,40}\d).*(?:\n.*)?|(?=.*@).*)\swrote: *)$")
_EARLIER_HEADERS = re.compile(  # "-----Original Message-----", then "From: Bob", "Sent: Monday" and so on.
    r"(?m)^(?:[-_ ]{3,}(?:[\w ]+[Mm]essage[- ]+)?\n+|Begin forwarded message:\n+)?"
    # An itinerary has "From:" and "To:" too, so a date or a subject is required.
    r"\*?From:.*(?=(?:\n+\*?(?:To|Cc|Reply-To):.*)*\n+\*?(?:Sent|Date|Subject):)"
    r"(?:\n+\*?(?:Sent|Date|To|Cc|Subject|Reply-To):.*)+"
)


def html_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    return _number_paragraphs(_paragraphs(read_text(stream, name, encoding)))


def word_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    """Read the body, its tables and text boxes, and then the notes. Tracked changes count as accepted."""
    import mammoth

    content = read_whole(stream, name)
    if content.startswith(_OLD_OFFICE):
        raise IfonlyError(f"{name} is encrypted, or is an old .doc. Save it as .docx without a password.")
    try:
        archive = open_zip(content, name)
        page = mammoth.convert_to_html(
            _prepare_for_mammoth(archive), convert_image=lambda image: [], include_embedded_style_map=False
        )
    except IfonlyError:
        raise
    except Exception as error:  # The zip, the XML and mammoth each have errors of their own.
        raise IfonlyError(f"{name} is not a Word file, or is damaged: {error}") from None
    if not (paragraphs := list(_paragraphs(page.value))):
        raise IfonlyError(f"{name} has no text. If it holds scanned pages, run OCR on them first.")
    return _number_paragraphs(paragraphs)


def _prepare_for_mammoth(archive: zipfile.ZipFile) -> IO[bytes]:
    """Copy a Word file's XML, and edit it where mammoth would not read what Word shows."""
    from lxml import etree

    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as edited:
        for part in filter(re.compile(r"(?i).*\.(?:xml|rels)$").match, archive.namelist()):
            content = archive.read(part)
            if re.search(rb"fldSimple|vanish|dropCap", content):
                root: Any = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
                etree.strip_tags(root, "{*}fldSimple")  # Mammoth drops the text of such a field.
                for run in root.xpath(_HIDDEN_RUNS):
                    run.clear()
                for drop_cap in root.xpath(_DROP_CAPS):
                    drop_cap.getnext()[:0] = drop_cap.findall("{*}r")
                content = etree.tostring(root)
            edited.writestr(part, content)
    return copy


def markdown_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.footnote import footnote_plugin
    from mdit_py_plugins.front_matter import front_matter_plugin

    parser = MarkdownIt().enable(["table", "strikethrough"]).use(front_matter_plugin).use(footnote_plugin)
    text = re.sub(r"(?s)\A\+\+\+(.*?\n)\+\+\+", r"---\1---", read_text(stream, name, encoding))  # TOML
    text = re.sub(r"\A---(?=\s*\n\s*\n)", "***", text)  # Above a blank line, "---" is a rule.
    line = 1
    for block in parser.parse(text):
        line = block.map[0] + 1 if block.map else line
        if block.type == "html_block":
            yield from (Passage(f"{paragraph}\n", {"line": line}) for paragraph in _paragraphs(block.content))
        lines = [""]
        for token in block.children or []:
            if token.type in ("text", "code_inline"):
                lines[-1] += token.content
            elif token.type == "html_inline" and token.content.startswith("<br"):
                lines[-1] += "\n"
            elif token.type in ("softbreak", "hardbreak"):
                lines.append("")
        for at, words in enumerate(lines if any(lines) else []):
            # A long line was only wrapped. After a short one, the splitter decides.
            yield Passage(words + (" " if len(words) > 50 else "\n"), {"line": line + at}, continues=at > 0)


def mail_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    """Read what the sender wrote or forwarded, without headers, quoted replies or the signature."""
    message = email.message_from_bytes(read_whole(stream, name), policy=email.policy.default)
    body: Any = message.get_body(("plain", "html"))
    if not message.keys():
        raise IfonlyError(f"{name} has no mail headers, so it is not a mail, or is damaged.")
    if body is None or b"-----BEGIN PGP MESSAGE" in (content := body.get_payload(decode=True)):
        raise IfonlyError(
            f"{name} has no text that can be read: it is encrypted, damaged or only attachments."
        )
    if attached := list(filter(None, (part.get_filename() for part in message.iter_attachments()))):
        warn(f"{name}: attachments are not read: {', '.join(attached)}.")
    charset = body.get_content_charset()
    text = read_text(io.BytesIO(content), name, encoding or (None if charset in VAGUE_ENCODINGS else charset))
    text = text.replace("\r\n", "\n")
    subject = message.get("Subject", "").lower()
    is_forwarded = subject.startswith(("fw:", "fwd:"))
    if body.get_content_subtype() == "html":
        # Outside a reply, a quotation is part of what the sender says.
        is_reply = message["In-Reply-To"] or subject.startswith("re:") or re.search('wrote:|"cite"', text)
        text = "\n\n".join(_paragraphs(text, with_quotes=is_forwarded or not is_reply))
    if is_forwarded:
        text = _EARLIER_HEADERS.sub("", re.sub(r"(?m)^> ?", "", text))
    else:
        text = re.split(r"(?m)^-- $", _EARLIER_HEADERS.split(text)[0])[0]
    text = _QUOTED_LINE.sub("", text)
    if body.get_param("format") == "flowed":  # A space at the end of a line says that it was only wrapped.
        text = text.replace(" \n", "" if body.get_param("delsp") == "yes" else " ")
    return _number_paragraphs(paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip())


def _number_paragraphs(paragraphs: Iterable[str]) -> Iterator[Passage]:
    return (Passage(f"{text}\n", {"paragraph": number}) for number, text in enumerate(paragraphs, start=1))


def _paragraphs(html: str, with_quotes: bool = True) -> Iterator[str]:
    """Yield the text of each block, such as a heading, a paragraph or a cell."""
    from bs4 import BeautifulSoup, NavigableString, Tag

    # Browsers read on after the end of the page. Older versions of lxml would stop there.
    page = BeautifulSoup("<!doctype html>" + re.sub(r"(?i)</(?:body|html)>", "", html), "lxml")
    parts: list[str] = []
    waiting: list[Any] = [None, page]  # None is the edge of a block. Pages nest too deeply for recursion.
    while waiting:
        node = waiting.pop()
        if node is None:
            if text := re.sub(" +", " ", "".join(parts)).replace("\n ", "\n").strip():
                yield text
            parts = []
        elif type(node) is NavigableString:
            is_preformatted = node.parent and node.parent.name == "pre"
            parts.append(node if is_preformatted else re.sub(r"\s+", " ", node).replace("\xad", ""))
        elif isinstance(node, Tag) and (with_quotes or node.name != "blockquote"):
            if _is_unread(node) or _is_footnote_tag(node, "".join(parts[-3:])):
                continue
            parts += ["\n"] if node.name == "br" else []
            edge = [None] if _BLOCK.fullmatch(node.name) else []
            contents = (node.name == "table" and _table_turns(node)) or node.contents
            waiting += [*edge, *reversed(contents), *edge]


def _table_turns(table: Any) -> list[Any]:
    """If a table's header names a speaker and a text, put each row in the usual order: "0:03 Ann: text"."""
    from bs4 import NavigableString

    groups = [table, *table.find_all(["thead", "tbody", "tfoot"], recursive=False)]
    rows = [row for group in groups for row in group.find_all("tr", recursive=False)]
    header = rows[0].find_all(["td", "th"], recursive=False) if rows else []
    names = [_TURN_COLUMN.fullmatch(next(cell.stripped_strings, "")) for cell in header]
    kinds, contents = [name and name.lastgroup for name in names], []
    for row in rows[1:] if "speaker" in kinds and "text" in kinds else []:
        cells = dict(zip(kinds, row.find_all(["td", "th"], recursive=False), strict=False))
        time, name = (cells[kind].text.strip(": \n") if kind in cells else "" for kind in ("time", "speaker"))
        label = NavigableString(f"{time} {name}:" if name else time)
        contents += [label, cells["text"]] if "text" in cells else [row]
    return contents


def _is_unread(tag: Any) -> bool:
    if tag.name in ("header", "footer"):  # Outside an article, these are the site's running head and foot.
        return not (tag.h1 or tag.find_parent(["article", "main", "section", "blockquote"]))
    is_hidden = tag.has_attr("hidden") or re.search(r"display: *none", tag.get("style", ""))
    is_code = tag.name == "pre" and tag.code
    return bool(_UNREAD.fullmatch(tag.name) or tag.get("role") in _UNREAD_ROLES or is_hidden or is_code)


def _is_footnote_tag(tag: Any, before: str) -> bool:
    """Say whether a tag is a footnote's mark, which would stand in the middle of a sentence."""
    if tag.name == "sup":
        return bool(tag.a or tag.parent.name == "a") or is_footnote_mark(tag.get_text(), before)
    if tag.name != "a" or not tag.get("href", "").startswith("#"):
        return False
    return bool(_LINKED_MARK.fullmatch(text := tag.get_text().strip())) or (
        text.isdecimal() and not before.strip()
    )
