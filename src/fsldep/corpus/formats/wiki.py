"""Extract running text from Wikipedia: its XML dumps, WikiExtractor's output, and WikiWoods."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO
from xml.etree import ElementTree
from xml.sax.saxutils import unescape

import mwparserfromhell

from fsldep.corpus.opening import Line
from fsldep.errors import FsldepError

_NOT_PROSE_TAGS = {"ref", "table", "gallery", "math", "timeline", "imagemap", "syntaxhighlight"}
_LIST_OR_HEADING = re.compile(r"^[*#:;=].*$", re.MULTILINE)
_EMPHASIS = re.compile(r"'{2,}")
_SWITCH = re.compile(r"__[^\W\d_]\w{0,40}?__")  # such as __NOTOC__, in any language
_HIDDEN = frozenset(
    {"file", "image", "category"}
)  # namespaces whose links show no text, in any wiki
_HIDDEN_KEYS = ("6", "14")  # the numbers of those namespaces, in a dump's list of local names
_MEDIA = re.compile(r".*\.(jpe?g|png|gif|svg|tiff?|webp|og[agv]|webm|wav|mp3|mid|pdf|djvu)", re.I)
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z-]+)?|simple")
_LINE_OF_LINKS = re.compile(r"^(\[\[[^\[\]\n:|]+:[^\[\]\n]*\]\] *)+$", re.MULTILINE)
_LONE_TAG = re.compile(r"<doc .*>|</?\w+>")
_LEFT_TAG = re.compile(r"</?(a|br|ref|nowiki|templatestyles|\w+include\w*|section)\b[^<>]*>")

GML_ROW = re.compile(r"\s*\[\d+\]\s*\|")
_GML_MARK = re.compile(r"(⌊img⌋|⌊.|[^⌊]⌋|¦)")
_GML_NOT_PROSE = "δ="  # the kinds of an article's title, and of headings


class Dump:
    """An XML dump, which yields the markup of each article. Redirects and pages of other namespaces
    are left out."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.hidden: frozenset[str] = frozenset()  # this wiki's names for files and categories

    def __iter__(self) -> Iterator[str]:
        events = ElementTree.iterparse(self.file, events=("start", "end"))
        _, root = next(events)
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else ""
            if tag == "namespace" and element.get("key") in _HIDDEN_KEYS:
                self.hidden |= {(element.text or "").lower()}
            elif tag == "page":
                if element.findtext("{*}ns", "0") == "0" and element.find("{*}redirect") is None:
                    revisions = element.findall("{*}revision/{*}text")
                    yield from (revision.text or "" for revision in revisions[-1:])
                root.clear()


def read_article(markup: str, hidden: frozenset[str] = frozenset()) -> list[str]:
    """Return an article's paragraphs, without templates, tables, references, lists or headings.
    `hidden` has this wiki's names for files and categories."""
    # Unbalanced quote marks would make the parser give up on the table or link around them.
    code = mwparserfromhell.parse(_remove_switches(_EMPHASIS.sub("", markup)))
    for link in code.filter_wikilinks():
        title = str(link.title).strip()
        if _is_hidden(title, hidden, captioned=link.text is not None):
            link.title, link.text = "", None
        elif ":" in title:  # a link to another wiki, or to a category, reads as its page's name
            link.title = re.sub(r"^(:[^:]+:|:|[a-z]+:)(?=\S)", "", title)
    for tag in code.filter_tags():
        if str(tag.tag).lower() in _NOT_PROSE_TAGS:
            tag.contents = ""
    code = mwparserfromhell.parse(_LIST_OR_HEADING.sub("", _LINE_OF_LINKS.sub("", str(code))))
    lines = map(str.strip, code.strip_code().split("\n"))
    return [line for line in lines if line and line[0] not in "|!{}"]  # left by broken markup


def _is_hidden(title: str, hidden: frozenset[str], *, captioned: bool) -> bool:
    """Whether a link is to a picture, a category, or the same article in another language."""
    prefix, colon, rest = title.partition(":")
    if not (prefix and colon):
        return False
    if prefix.strip().replace("_", " ").lower() in hidden | _HIDDEN or _MEDIA.fullmatch(rest):
        return True
    # Where a dump lists no namespaces, any capitalised prefix may be one.
    unlisted = not hidden and prefix.isalpha() and not prefix.islower() and rest[:1].strip()
    return not captioned and bool(_LANGUAGE.fullmatch(prefix) or unlisted)


def _remove_switches(text: str) -> str:
    return _SWITCH.sub(lambda found: found[0] if found[0] != found[0].upper() else "", text)


def read_extracted(lines: Iterable[str]) -> Iterator[str]:
    """Yield the prose in WikiExtractor's output, which wraps each article in tags, lets some other
    tags through, and escapes & < >."""
    for line in lines:
        if not _LONE_TAG.fullmatch(line.strip()):
            yield _remove_switches(_LEFT_TAG.sub("", unescape(line, {"&quot;": '"'})))


def read_gml(lines: Iterable[Line], name: object) -> Iterator[str]:
    """Yield the prose in WikiWoods' Grammatical Markup Language, in which a line is `[ID] |TEXT`
    (Flickinger, Oepen and Ytrestøl 2010; Solberg 2012)."""
    for number, line in lines:
        if not (row := GML_ROW.match(line)):
            raise FsldepError(
                f"{name}, line {number}: a line of GML begins like `[10010] |`. Correct it, or set "
                "data.format."
            )
        yield strip_gml(line[row.end() :])


def strip_gml(markup: str) -> str:
    """Return what a reader of the article sees of one line of GML.

    An element is `⌊X shown ¦ attribute ¦ ... X⌋`, where the one character X gives its kind.
    Elements nest, and may span lines.
    """
    kept: list[str] = []
    kinds: list[str] = []  # of the open elements
    skipping = 0  # the depth of the element whose text is being left out, if any
    for index, piece in enumerate(_GML_MARK.split(markup)):
        if index % 2 == 0:  # text between marks
            if not skipping:
                kept.append(piece)
        elif piece == "¦":
            skipping = skipping or len(kinds)
        elif piece[0] != "⌊":
            # Templates may hold unclosed elements, and a line may close what an earlier one opened.
            while piece[0] in kinds and kinds.pop() != piece[0]:
                pass
            if skipping > len(kinds):
                skipping = 0
        elif len(piece) == 2:
            kinds.append(piece[1])
            if not skipping and piece[1] in _GML_NOT_PROSE:
                skipping = len(kinds)
    return "".join(kept)
