"""Find the sentences in one passage, whose line breaks mean no more than spaces.

The sentencex library proposes the ends. It never splits inside quotes or brackets, and mistakes inch marks,
smileys and apostrophes for those, so it is given a copy without them. Rules then add and reject ends.
"""

import re
from collections.abc import Iterator

import sentencex

from ifonly.text.language import load_dictionary

CLOSERS = "\"'\u201d\u2019\u00bb\u203a)]}_*"
_OPENERS = "\"'\u201c\u2018\u201e\u201a\u00ab\u2039([{_*`"
_CLOSER, _OPENER = f"[{re.escape(CLOSERS)}]", f"[{re.escape(_OPENERS)}]"

# These words are never names, so a capital shows that they begin a sentence.
FIRST_WORD = (
    r"(?:The|An?|If|It|We|You|He|She|They|This|That|These|Those|There|My|Our|His|Her|Their|Your|But|And"
    r"|Had|Wish|Would|Should|Could|Not?|Nothing|Then|So|Yet|When|What|Why|How|In|On|At|As|For|To|With"
    r"|Without|Unless|Were|Was|Is|Since|While|During|After|Before|Although|However|Because|Despite"
    r"|Over|From|Now|Last|Every(?:one)?|Along|Some|Many|Such|Here|Maybe|Perhaps|Otherwise)\b(?![.-])"
)
# "I would" or "I'd" often follows an if-clause, so its capital is no sign of a new sentence.
I_WOULD = r"I(?:['\u2019](?:d|ll)\b|\s+(?:\w+ly\s+|never\s+)?(?:would|could|might|should))"
# No sentence ends with one of these: "Mr. Lee", "e.g. Paris".
LEADING_ABBREVIATION = (
    r"(?<![\w'\u2019.])(?:(?i:mrs?|dr|prof|messrs|mme|mlle|capt|lt|sgt|mt|e\.g|i\.e|cf|vs|viz|approx|incl|esp)"
    r"|Ms|Gen|Col|Sen|Rep|Rev|Gov|Hon|v)\."
)
# These occur in citations and in the names of firms and journals: "Fed. R. Civ. P. 56". They end a sentence
# only before a word such as "The".
_CITATION_ABBREVIATION = re.compile(
    "Acad|Admin|Aff|Am|Amend|App|Assn|Assoc|Auth|Bankr|Bd|Biol|Br|Bros|Bull|Chem|Cir|Civ|Clin|Cmty|Comm|Cong"
    "|Const|Constr|Crim|Ct|Ctr|Cty|Def|Dept|Dev|Dist|Div|Econ|Educ|Elec|Eng|Engl|Envtl|Evid|Ex|Exec|Exh|Fed"
    "|Fin|Hosp|Hous|Ins|Inst|Indus|Int|Intl|Med|Mem|Mfg|Mgmt|Mot|Mun|Mut|Natl|Op|Pet|Pharm|Phys|Proc|Prods"
    "|Psychol|Pub|Rec|Regs?|Res|Resp|Ry|Sav|Sch|Sci|Sec|Servs?|Sess|Soc|Stat|Sup|Super|Supp|Sys|Tech|Transp"
    "|Treas|Univ"
)
_US_STATE = re.compile(
    "Ala|Ariz|Ark|Cal|Colo|Conn|Del|Fla|Ga|Ill|Ind|Kan|Ky|La|Mass|Md|Me|Mich|Minn|Miss|Mo|Mont|Neb|Nev|Okla"
    "|Or|Pa|So|Tenn|Tex|Va|Vt|Wash|Wis|Wyo"
)
# These end no sentence before a number or a word in lower case: "Fig. 2", "et al. found".
_ABBREVIATION_BEFORE_NUMBER = re.compile(
    "(?i:al|ann|appx|arg|art|ca|cert|ch|chap|cl|cmt|co|col|corp|doc|dkt|eds?|eqn?s?|est|ex|figs?|fn|ibid|id"
    "|inc|ltd|misc|nn|nos|op|paras?|pp|pt|refs?|rev|sect?|seq|spp?|suppl?|tab|tbl|tit|tr|var|vols?|[a-hj-z]"
    f"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)|{_CITATION_ABBREVIATION.pattern}|{_US_STATE.pattern}"
)
ITEM_NUMBER = r"(?:\d{1,3}(?:\.\d{1,2}){0,3}|[A-Za-z]|[IVX]{2,5}|[ivx]{2,5})"
SMILEY = (
    r"(?:[:;=]['-]?(?:[()]{1,5}|[\]\[/\\|DPpO*])|<3|\^_?\^|[xX]D"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff][\u2600-\u27bf\U0001f300-\U0001faff\u200d\ufe0f]{0,20})"
)
EDITORS_NOTE = r"\[[^\W\d_][\w ?]{0,30}\](?!\w)"  # It follows a stop: "It shut.[citation needed]"
# A footnote mark in plain text: "It rained.4", "It rained. [4]" or "in 2019.4", but not the decimal "3.4".
_FOOTNOTE = (
    r"(?:(?<![\d\s]\.)|(?<=\b[12]\d{3}\.))\d{1,3}(?:[,\u2013-]\d{1,3}){0,9}"
    rf"(?=\s+{_OPENER}*[A-Z]|\s*$)|[\xb2\xb3\xb9\u2020\u2021\u2070\u2074-\u207b]{{1,12}}"
    rf"| ?\[\d{{1,3}}(?:[,\u2013-] ?\d{{1,3}}){{0,9}}\](?! [a-z])|{EDITORS_NOTE}"
)

# Each replacement is one character, so positions in the copy hold in the passage too.
_APOSTROPHE = re.compile(r"['\u2019](?<=\w.)(?=\w)")
_HIDDEN_FROM_SENTENCEX = re.compile(
    rf"[{re.escape(CLOSERS + _OPENERS)}<>\t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f"
    r"\u3000\u3008-\u3011\uff08\uff09\ud800-\udfff]"
)
_CAPITAL_FOLLOWS = rf"(?={_CLOSER}*\s+{_OPENER}*[A-Z])"
_MISSED_ENDS = [
    # sentencex takes dozens of ordinary words, such as "me" and "ill", for abbreviations.
    re.compile(
        rf"\.(?:(?={_CLOSER}*\s+{_OPENER}*(?:{FIRST_WORD}|I['\u2019]))"
        rf"|(?<=[a-z]{{2}}\.)(?<![A-Z]\w\w\.)(?<![A-Z]\w{{3}}\.){_CAPITAL_FOLLOWS}"
        r"|(?i:(?<=\b(?:me|no|ok)\.)|(?<=\b(?:art|ill|may|fed|sat|sun|'ll)\.)|(?<=\bmiss\.)|(?<=\b(?-i:i)\.))"
        rf"(?={_CLOSER}*\s+[^\s\d]))"
    ),
    re.compile(
        r"[-\u2014\u2026;:](?:"
        rf"(?<=\u2026)(?!\s+I\b){_CAPITAL_FOLLOWS}"
        # Interrupted speech: "But I thought--" He stopped.
        rf"|(?<=--|.\u2014)(?=[\"'\u201d\u2019]){_CAPITAL_FOLLOWS}"
        # A list on one line: "We need: -a plan; and -a vote."
        rf"|(?<=[;:])(?: and)?(?=\s+-[A-Za-z\d])(?<!:(?=\s+-\d))|(?<=;)(?=\s+{FIRST_WORD}))"
    ),
    # Without its brackets, the end of "Rule 8(b)." looks like an initial.
    re.compile(rf"\.(?<=\S[( ]\w\)\.){_CAPITAL_FOLLOWS}"),
    re.compile(rf"[.!?](?<=[\w{re.escape(CLOSERS)}]{{2}}.)(?={_CLOSER}*(?:{_FOOTNOTE}))"),
    # A smiley stands in for a full stop, and a bullet opens an item.
    re.compile(rf" (?:{SMILEY}(?=\s+(?!{I_WOULD})(?:{FIRST_WORD}|I\b))|(?=\u2022 ))"),
]
# A heading on the line of its text: "FOREIGN TRADE Exports rose." A short one could be an acronym, as in
# "NASA Langley", so a word such as "The" must follow it.
_HEADING = re.compile(
    rf"(?:{ITEM_NUMBER}\. )?(?![A-Z ,]{{0,80}}\b(?:I [A-Z]|(?:IF|HAD|WISH|WOULD)\b))"
    r"[A-Z][A-Z\d ,&'-]{3,100}?[A-Z]"
    rf"(?= (?:(?!A [A-Z]{{2}}){FIRST_WORD}|I [a-z]|(?<=[A-Z ,&'-]{{9}} )[A-Z][a-z]{{2}}))"
)
# Atomic groups keep the time linear. Python 3.11.0 to 3.11.4 match possessive quantifiers wrongly.
_TRAILING_MARKS = re.compile(
    rf"(?>(?:[.!?\u2026]|(?>(?:{_CLOSER}|(?>--+)|\u2014)+)(?!\w)|(?>--+)|\u2014|(?>{_CLOSER}*)(?:{_FOOTNOTE})"
    rf"|\s{{1,3}}(?:\.|{SMILEY}|[)\]\u201d\u00bb])(?!\w))*)"
)
_CONTEXT = 16  # The rules read this many characters before a proposed end.
_NEXT_WORD = re.compile(r"[^\w,;:]{0,40}(.?)", re.DOTALL)
_NEVER_AN_END = re.compile(  # "Dr.", "the steps are: 1.", "[7:02 p.m.]", ", cert." or "No.5"
    rf"(?:{LEADING_ABBREVIATION}|:\s+1\.|;\s+(?:and\s+)?\d\d?\.|[ap]\.m\.\]|,\s+cert\.|\bNo\.\d+)$"
)
_LAST_WORD = re.compile(r"(?<![\w'\u2019])([^\W\d_]+)\.(?:\d{1,3}|\))?$")
_OPENS_SENTENCE = re.compile(rf"\s*{_OPENER}*(?:{FIRST_WORD}|(?:See|I|Accord|Thus|Nor)\b(?!\.)|Id\.|Cf\.)")
# After any abbreviation, these continue a name or a citation: "Vale Elec. Co.", "(D. Mass. 2014)".
_REST_OF_CITATION = re.compile(r"\s+(?:(?:Co|Corp|Inc|Ltd|v|L\. ?Rev|(?<=\bL\.\s)No)\.|&|\d{4}[)\]])")
_NUMBER_FOLLOWS = re.compile(r"\s+[(\[]?(?:[\d\u00a7\u00b6]|[A-Z]{1,2}\d|[IVX]+[,.])")
_LOWER_CASE_FOLLOWS = re.compile(r"\s+\(?[a-z]")
_ABBREVIATION_FOLLOWS = re.compile(r"\s+(?![MD]rs?\.)[A-Z][a-z]{0,4}\.")
_LETTER_FOLLOWS = re.compile(r"\s+(?:[B-HJ-TV-Z]|[A-Z]-?\d+)(?:[,;)]|\s+[a-z(])")  # "Append. B had"
# "subsp. (Tab. 4), the assay"
_ASIDE_FOLLOWS = re.compile(r"\s+\((?:[^()]{1,60}\)[,;]|[^()]{4,60}[^().!?]\)\s+[a-z])")
_ITEM_NUMBER = re.compile(rf"\W{{0,4}}{ITEM_NUMBER}\.")
# A stop with no space after it ends a sentence in "It rained.We left", but not in "ASP.NET" or a link.
_START_WITHOUT_SPACE = re.compile(r"(?<=[a-z]{2}[.!?])[A-Z][a-z]*\b(?![./@]\w)|(?<=[.!?]{2})[A-Z]")
_SPEECH_VERB = (
    r"(?:said|says|asked|asks|cried|replied|exclaimed|shouted|whispered|demanded|inquired|answered|thought)"
)
# These continue a sentence after "?" or "!": '"Go!" Ann cried.', '"Why?" said Tom.', "Oh! how I wish".
_SPEECH_TAG = re.compile(rf"\s+(?:(?:Mrs?\.|Dr\.|[A-Z]\w*)\s+){{1,3}}{_SPEECH_VERB}(?:\s+\w+ly)?[.,;]")
_CONTINUATION = re.compile(
    rf"\s+(?:(?:and|or|for)\b|(?:s?he|they)\s+{_SPEECH_VERB}|{_SPEECH_VERB}\s+(?:s?he|[A-Z]))"
)
_INTERJECTION = re.compile(r"\b(?:Oh?|Ah|[Aa]las|oh|ah|Ha|ha|What|Well|Yes|No|Lord|God|[Hh]eavens?|Yahoo)!$")
_INFORMAL_ABBREVIATION = re.compile(
    r"\b(?:govt|vol|ch|para|est|tel|hrs?|mins?|yrs?|lbs?|oz|pkg|qty|avg|max|misc)\.$"
)


def sentence_spans(passage: str) -> list[tuple[int, int]]:
    """Return the start and the exclusive end of each sentence, without the white space around it."""
    spans: list[tuple[int, int]] = []
    for start, end in _spans_between_stops(passage):
        if heading := _HEADING.match(passage, start, end):
            spans += [(start, heading.end()), (heading.end() + 1, end)]
        else:
            spans.append((start, end))
    return spans


def _spans_between_stops(passage: str) -> Iterator[tuple[int, int]]:
    start, end, last = len(passage) - len(passage.lstrip()), 0, len(passage.rstrip())
    for proposed in sorted(set(_proposed_ends(passage))):
        if proposed <= max(start, end):
            continue
        end = _end_of_marks(passage, proposed)
        if end < last and _ends_sentence(passage, start, end):
            yield start, end
            start = end
            while passage[start].isspace():
                start += 1
    if start < last:
        yield start, last


def _proposed_ends(passage: str) -> Iterator[int]:
    unpaired = _HIDDEN_FROM_SENTENCEX.sub(" ", _APOSTROPHE.sub("\u02bc", passage))
    for boundary in sentencex.get_sentence_boundaries("en", unpaired):
        yield boundary["start_index"] + len(boundary["text"].rstrip())
    for pattern in _MISSED_ENDS:
        yield from (missed.end() for missed in pattern.finditer(passage))


def _end_of_marks(passage: str, end: int) -> int:
    """Move an end past the closing marks and smileys that belong to its sentence."""
    while passage[end - 1].isspace():
        end -= 1
    marks = _TRAILING_MARKS.match(passage, end)
    return marks.end() if marks else end


def _ends_sentence(passage: str, start: int, end: int) -> bool:
    """Accept or reject a proposed end. Only nearby characters are read, so that the time stays linear."""
    before = passage[max(start, end - _CONTEXT) : end]
    following = _NEXT_WORD.match(passage, end)
    initial = following[1] if following else ""
    if initial in ("", ",", ";", ":") or passage[end] == "(":
        return False
    is_item_marker = _ITEM_NUMBER.fullmatch(before) or not any(map(str.isalnum, before))  # "4." or "..."
    if end - start <= _CONTEXT and is_item_marker:
        return False
    if _NEVER_AN_END.search(before) or _is_within_citation(passage, before, start, end):
        return False
    if _is_unknown_abbreviation(passage, before, start, end):
        return False
    if not passage[end].isspace() and before[-1] in ".!?":
        return bool(_START_WITHOUT_SPACE.match(passage, end))
    stop = before.rstrip(CLOSERS)
    is_quoted = stop != before
    if not initial.islower():
        return not (is_quoted and not stop.endswith(".") and _SPEECH_TAG.match(passage, end))
    # Informal text begins sentences in lower case, so lower case alone does not reject an end.
    if stop.endswith(("..", ". .", "\u2026", "--", "\u2014")) or _INFORMAL_ABBREVIATION.search(stop):
        return False
    if is_quoted and stop.endswith((".", "!", "?")):
        return stop.endswith(".") and not any(map(str.isupper, passage[start : start + 2]))
    if stop.endswith(("!", "?")) and not passage[start].islower() and _CONTINUATION.match(passage, end):
        return False
    return not _INTERJECTION.search(stop)


def _is_unknown_abbreviation(passage: str, before: str, start: int, end: int) -> bool:
    """Recognise an abbreviation that no list has, by what follows it."""
    if not (last := _LAST_WORD.search(before)) or not before.endswith("."):
        return False
    word = last[1]
    if _ASIDE_FOLLOWS.match(passage, end) or (word.istitle() and _LETTER_FOLLOWS.match(passage, end)):
        return True
    # In "It was Bacillus subsp. subtilis", the writer uses capitals, and "subsp" is no word.
    lacks_capital = passage[start].isupper() and _LOWER_CASE_FOLLOWS.match(passage, end)
    return bool(lacks_capital) and word[1:].islower() and word not in load_dictionary()


def _is_within_citation(passage: str, before: str, start: int, end: int) -> bool:
    if not (last := _LAST_WORD.search(before)):
        return False
    word = last[1]
    if word.istitle() and _REST_OF_CITATION.match(passage, end):
        return True
    if not _ABBREVIATION_BEFORE_NUMBER.fullmatch(word):
        return False
    if _CITATION_ABBREVIATION.fullmatch(word) and before[-1] != ")":
        return not _OPENS_SENTENCE.match(passage, end)
    if before[-1].isdigit() or _NUMBER_FOLLOWS.match(passage, end):
        return True
    if _US_STATE.fullmatch(word) and _ABBREVIATION_FOLLOWS.match(passage, end):
        return True
    # In text without capitals, a word in lower case may well open the next sentence.
    return (
        bool(_LOWER_CASE_FOLLOWS.match(passage, end)) and not passage[max(start, end - 200) : end].islower()
    )
