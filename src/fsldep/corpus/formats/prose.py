"""Make paragraphs of prose that is wrapped at a fixed width, or is written in Markdown."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from fsldep.core.text import is_unspaced

if TYPE_CHECKING:
    from markdown_it.token import Token

_WINDOW = 400  # lines that are judged together, with as many before them
_MIN_WIDTH, _MAX_WIDTH = 28, 135  # characters, at which a text may be wrapped
_LONGEST_WORD = 40  # characters
_FULL = 0.85  # of the width, past which a line had no room for the next word
_LINES_IN_SENTENCE = 14  # at most, on average
_TYPESET_HYPHENS = 0.06  # where more lines end in a hyphen, a typesetter has divided words
_SENTENCE_END = re.compile(
    r"[.!?:\u0964\u061f\u3002\uff01\uff1f][\s\"'\u2019\u201d\u201c\xbb\xab)\]_*]*$"
)
# After a shorter word, a full stop may be an abbreviation's.
_SENTENCE_MARK = re.compile(r"\w{4} ?[.!?]([\"'\u2019\u201d\xbb]|\s|$)|[\u0964\u061f\u3002]")
_LIST_ITEM = re.compile(r"\s*([-*+\u2022]|\d{1,2}[.)])\s")
_DIVIDED_WORD = re.compile(r"(\w+)[-\xad]$")
_NOT_SHOWN = re.compile(
    r"(?s)\A\s*(---|\+\+\+)\n\w[\w-]* ?[:=].*?\n\1\n"  # front matter
    r"|\[\^\w+\]:?|(?<=[-*] )\[[ x]\] "  # the marks of footnotes and of tasks
    r"|\$\$[^$]+\$\$|\[\[([^][|\n]+\|)?(?=[^][\n]+\]\])|(?<=\w)\]\]"  # equations, and wiki links
)


def join_wrapped_lines(lines: Iterable[str]) -> Iterator[str]:
    """Join the lines of each wrapped paragraph. Any other line is passed on as it is.

    A text is wrapped where its sentences run on over the ends of lines, and nearly all those lines
    are full. So a file with a sentence or a post on each line is left alone.
    """
    stripped = map(str.rstrip, lines)
    earlier: list[str] = []
    parts: list[str] = []  # the paragraph so far
    last = ""
    while window := _undo_double_spacing(list(islice(stripped, _WINDOW))):
        sample = earlier + window
        width = _measure_width(sample)
        hyphens = _Hyphens(sample if width else [])
        for line in window:
            if parts and width and _runs_on(last, line, width):
                parts[-1] = hyphens.end_line(parts[-1], line.lstrip())
                parts.append(line.lstrip())
            else:
                if parts:
                    yield "".join(parts)
                parts = [line] if line else []
            last = line
        if len(parts) > _WINDOW:  # a text without paragraphs must not fill the memory
            ends = [at for at, part in enumerate(parts[:-1]) if _SENTENCE_END.search(part)]
            cut = ends[-1] + 1 if ends else len(parts) - 1
            yield "".join(parts[:cut])
            del parts[:cut]
        earlier = window
    if parts:
        yield "".join(parts)


def _measure_width(lines: Sequence[str]) -> int:
    """Find the width at which some lines were wrapped, or return 0 if they were not."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    lengths = sorted(len(line) for line, _ in breaks)
    width = lengths[len(lengths) * 9 // 10] if lengths else 0
    if not _MIN_WIDTH <= width <= _MAX_WIDTH:
        return 0
    unfinished = [each for each in breaks if _is_unfinished(*each)]
    full = sum(_is_full(*each, width) for each in breaks)
    both = sum(_is_full(*each, width) for each in unfinished)
    is_wrapped = 3 * both >= max(2 * len(unfinished), full, 1)
    return width if is_wrapped and _has_flowing_sentences(lines) else 0


def _has_flowing_sentences(lines: Sequence[str]) -> bool:
    """Whether enough sentences end within lines or with their paragraphs, as they do in a book."""
    explained = 0
    for line, following in pairwise([*lines, ""]):
        if mark := _SENTENCE_MARK.search(line):
            if mark.end() < len(line) - 1:
                explained += _LINES_IN_SENTENCE
            elif not following or following[0].isspace():
                explained += _LINES_IN_SENTENCE // 2
    return explained >= sum(map(bool, lines))


def _undo_double_spacing(lines: list[str]) -> list[str]:
    """Take out the empty line after each line, if that leaves a wrapped text."""
    if any(line and following for line, following in pairwise(lines)):
        return lines
    single = [line for before, line in pairwise(["", *lines]) if line or not before]
    return single if _measure_width(single) else lines


def _is_unfinished(line: str, following: str) -> bool:
    """Whether a sentence clearly goes on in the following line."""
    letter = following.lstrip()[:1]
    if not letter.isalpha() or _SENTENCE_END.search(line[-10:]):
        return False
    return not letter.isupper() or (line.isupper() and following.isupper())


def _is_full(line: str, following: str, width: int) -> bool:
    """Whether a line had no room for the following one's first word."""
    word = following.split(maxsplit=1)[0]
    return len(line) + 1 + (1 if is_unspaced(word) else len(word)) > _FULL * width


def _runs_on(line: str, following: str, width: int) -> bool:
    """Whether a wrapped text's paragraph goes on in the following line."""
    if not following or len(line) > 2 * width:
        return False
    if _is_unfinished(line, following):
        return True
    return _is_full(line, following, width) and not _LIST_ITEM.match(following)


class _Hyphens:
    """Tells "exam-ple" from "well-known" at a line's end, by how the text spells them elsewhere."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.words = set(re.findall(r"\w+(?:-\w+)*", " ".join(lines).lower()))
        divided = [
            (found[1].lower(), re.split(r"\W", following.lstrip())[0])
            for line, following in pairwise(lines)
            if (found := _DIVIDED_WORD.search(line[-_LONGEST_WORD:]))
        ]
        are_whole = sum(start + rest in self.words for start, rest in divided)
        self.is_typeset = len(divided) > max(2, _TYPESET_HYPHENS * len(lines)) or are_whole > 1

    def end_line(self, line: str, following: str) -> str:
        """Give a line the ending with which it joins the following one."""
        if not _DIVIDED_WORD.search(line[-2:]):
            return line if is_unspaced(line[-1] + following[0]) else f"{line} "
        start, rest = re.split(r"\W", line[:-1])[-1].lower(), re.split(r"\W", following)[0]
        if rest in ("and", "or", "und", "oder"):  # as in "pre- and post-war"
            return f"{line} " if start + rest not in self.words else line[:-1]
        if line.endswith("\xad") or start + rest in self.words:
            return line[:-1]
        is_divided = self.is_typeset and rest.islower() and f"{start}-{rest}" not in self.words
        return line[:-1] if is_divided else line


def read_markdown(text: str) -> Iterator[str]:
    """Yield what a reader sees of a Markdown text, without its code blocks and its pictures."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for block in parser.parse(_NOT_SHOWN.sub("", text)):
        if block.type == "inline":
            yield from "".join(map(_show_inline, block.children or [])).split("\n")
        elif block.type == "html_block" and not re.match(r"\s*<(script|style|!--)", block.content):
            yield " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", block.content)).split())


def _show_inline(token: "Token") -> str:
    if token.type in ("text", "code_inline"):
        return token.content
    if token.type == "html_inline" and token.content.lower().startswith("<br"):
        return " "
    return {"softbreak": " ", "hardbreak": "\n"}.get(token.type, "")
