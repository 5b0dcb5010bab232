"""An explanation as text: one word on each line, with the arcs on the left."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from fsldep.report.figure import Figure, printable, short

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_LINES = " │││─┘┐┤─└┌├─┴┬┼"  # by the sum of the sides that a line leaves through
_BAR = 20


def draw(title: str, figures: Sequence[Figure]) -> str:
    largest = max((share for figure in figures for share in figure.shares), default=0) or 1
    return "\n\n".join([printable(title), *(_sentence(figure, largest) for figure in figures)])


def _sentence(figure: Figure, largest: float) -> str:
    words = [
        f"[{short(w)}]" if i in figure.targets else short(w) for i, w in enumerate(figure.words)
    ]
    labels = {arc.dependent: short(arc.label) for arc in figure.arcs}
    word_width, label_width = (
        max(map(cell_len, [*texts, ""])) for texts in (words, labels.values())
    )
    lines = []
    for i, (arcs, word, share) in enumerate(zip(_arcs(figure), words, figure.shares, strict=True)):
        bar = f"{share:4.0%} {'█' * round(_BAR * share / largest)}" if share else ""
        label = set_cell_size(labels.get(i, ""), label_width)
        lines.append(f"{arcs} {set_cell_size(word, word_width)}  {label} {bar}".rstrip())
    return "\n".join([*lines, *(["(only the part near the word)"] if figure.cut else [])])


def _arcs(figure: Figure) -> list[str]:
    columns = max((arc.level for arc in figure.arcs), default=0)
    grid = [[0] * (columns + 1) for _ in figure.words]
    for arc in figure.arcs:
        column, (top, bottom) = columns - arc.level, sorted(arc[:2])
        for row in range(top, bottom + 1):
            grid[row][column] |= _UP * (row > top) | _DOWN * (row < bottom)
        for row in (top, bottom):
            for each in range(column, columns + 1):
                grid[row][each] |= _RIGHT | _LEFT * (each > column)
    dependents = {arc.dependent for arc in figure.arcs}
    rows = ["".join(_LINES[sides] for sides in row) for row in grid]
    return [row[:-1] + ">" if i in dependents else row for i, row in enumerate(rows)]
