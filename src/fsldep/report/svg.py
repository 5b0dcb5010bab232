"""An explanation as a picture, like Figure 1 of Preda and Emerson 2022."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate

from rich.cells import cell_len

from fsldep.report.figure import Arc, Figure, printable, short

_MARGIN, _LETTER, _NARROWEST, _LEVEL, _BAR = 16, 8.6, 62, 22, 44  # in pixels
_INK, _FAINT, _BLUE, _ORANGE = "#1f2328", "#8c959f", "#2f6fb5", "#c2510a"


def draw(title: str, figures: Sequence[Figure]) -> str:
    largest = max((share for figure in figures for share in figure.shares), default=0) or 1
    parts = [_text(_MARGIN, 26, printable(title), size=14, anchor="start")]
    width, top = 2 * _MARGIN + 7.5 * cell_len(title), 44.0
    for figure in figures:
        slots = [max(_NARROWEST, _LETTER * cell_len(short(word)) + 16) for word in figure.words]
        ends = list(accumulate(slots, initial=_MARGIN))
        centres = [end + slot / 2 for end, slot in zip(ends, slots, strict=False)]
        line = top + _LEVEL * max((arc.level for arc in figure.arcs), default=0) + 10
        for arc in figure.arcs:
            parts += _arc(arc, centres, line, near=bool(figure.targets & {*arc[:2]}))
        parts += _words(figure, centres, line, largest)
        width, top = max(width, ends[-1] + _MARGIN), line + _BAR + 62
        if figure.cut:
            parts.append(
                _text(_MARGIN, top - 4, "(only the part near the word)", 11, _FAINT, "start")
            )
            top += 12
    size = f'width="{width:.0f}" height="{top:.0f}" viewBox="0 0 {width:.0f} {top:.0f}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"]
    )


def scrolling(svg: str) -> str:
    """A long sentence keeps its size, where a notebook would shrink it to fit."""
    styled = svg.replace("<svg ", '<svg style="max-width: none" ', 1)
    return f'<div style="overflow-x: auto">{styled}</div>'


def page(title: str, svg: str) -> str:
    head = f'<meta charset="utf-8"><title>{escape(printable(title))}</title>'
    return f"<!doctype html>\n<html><head>{head}</head><body>{scrolling(svg)}</body></html>\n"


def _text(
    x: float, y: float, text: str, size: int, colour: str = _INK, anchor: str = "middle"
) -> str:
    look = f'font-size="{size}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {look}>{escape(text)}</text>'


def _arc(arc: Arc, centres: list[float], line: float, *, near: bool) -> Iterator[str]:
    """Higher arcs leave their head nearer its centre, so that they do not cross the lower ones."""
    end, side = centres[arc.dependent], 1 if arc.dependent > arc.head else -1
    start, height = centres[arc.head] + side * (4 + 10 / arc.level), line - _LEVEL * arc.level + 4
    colour, bend = _ORANGE if near else _FAINT, 6 * side
    path = f"M{start:.0f} {line:.0f}V{height + 6:.0f}q0 -6 {bend} -6"
    path += f"H{end - bend:.0f}q{bend} 0 {bend} 6V{line - 4:.0f}"
    yield f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.2"/>'
    yield f'<path d="M{end:.0f} {line:.0f}l-3.5 -7h7z" fill="{colour}"/>'
    yield _text((start + end) / 2, height - 4, short(arc.label), 10, _ORANGE if near else _INK)


def _words(figure: Figure, centres: list[float], line: float, largest: float) -> Iterator[str]:
    for i, (word, share, x) in enumerate(zip(figure.words, figure.shares, centres, strict=True)):
        colour = _ORANGE if i in figure.targets else _INK if share else _FAINT
        yield _text(x, line + 18, short(word), 15, colour)
        if share:
            top, height = line + 27, max(1, _BAR * share / largest)
            box = f'x="{x - 14:.0f}" y="{top:.0f}" width="28" height="{height:.0f}"'
            yield f'<rect {box} fill="{_BLUE}"/>'
            yield _text(x, top + height + 13, f"{share:.0%}", 11, _BLUE)
