"""Draw words among their neighbours."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from fsldep.core.files import atomic, check_apart, check_new
from fsldep.errors import FsldepError
from fsldep.inference.result import Result
from fsldep.report import svg
from fsldep.report.figure import printable
from fsldep.space import unit
from fsldep.space.formats.load import list_space_inputs

MAX_WORDS, MAX_POINTS = 30, 400
SUFFIXES = (".svg", ".png", ".html")
_TITLE = "New words, with their confidence, among their neighbours"
_LETTER, _LINE = 0.075, 0.2  # inches


@dataclass(frozen=True, repr=False)
class WordMap:
    labels: list[str]
    places: np.ndarray  # (labels, 2) in inches
    links: list[list[int]]  # for each new word, which come first, its neighbours
    inputs: Sequence[Path] = ()  # the space's files, which `save` never replaces

    @classmethod
    def of(cls, results: Sequence[Result], neighbours: int) -> "WordMap":
        placed = [each for each in results if each.vector is not None]
        if not 0 < len(placed) <= MAX_WORDS or len(placed) * (1 + neighbours) > MAX_POINTS:
            raise FsldepError(
                f"A map takes 1 to {MAX_WORDS} words with vectors and {MAX_POINTS} points in all, "
                f"and got {len(placed)} words with {neighbours} neighbours each."
            )
        space = placed[0]._space
        near = [[word for word, _ in each.neighbours(neighbours)] for each in placed]
        known = {w: at for at, w in enumerate(dict.fromkeys(chain(*near)), len(placed))}
        vectors = [
            *(each.require_vector() for each in placed),
            *space.vectors[space.vocabulary.ids(known)],
        ]
        labels = [*(f"{each.word} ({each.confidence:.2f})" for each in placed), *known]
        labels = [printable(label) for label in labels]
        places = _spread(_layout(unit(np.array(vectors))), np.array([*map(len, labels)]))
        links = [[known[word] for word in words] for words in near]
        return cls(labels, places, links, list_space_inputs(space))

    def figure(self) -> Figure:
        margin = [max(map(len, self.labels)) * _LETTER / 2 + 0.2, 0.4]
        low, high = self.places.min(0) - margin, self.places.max(0) + margin
        figure = Figure(figsize=tuple(high - low))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        axes.set_axis_off()
        for word, others in enumerate(self.links):
            for other in others:
                axes.plot(*self.places[[word, other]].T, color=f"C{word}", alpha=0.3, linewidth=0.8)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.8}
        for at, (label, (x, y)) in enumerate(zip(self.labels, self.places, strict=True)):
            look: dict[str, Any] = (
                {"color": f"C{at}", "weight": "bold"} if at < len(self.links) else {"color": "#333"}
            )
            axes.text(
                x, y, label, ha="center", va="center", size=9, bbox=box, parse_math=False, **look
            )
        return figure

    def svg(self) -> str:
        return inline_svg(self.figure())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the picture to a file.

        Args:
            path: It ends in .svg, .png or .html.
            overwrite: Whether an existing file may be replaced.
        """
        path = Path(path).expanduser()
        check_apart([path], self.inputs)
        check_new(path, SUFFIXES, overwrite=overwrite)
        suffix = path.suffix.lower()
        with atomic(path) as scratch:
            if suffix == ".png":
                self.figure().savefig(scratch, format="png", dpi=130)
            else:
                text = self.svg() if suffix == ".svg" else svg.page(_TITLE, self.svg())
                scratch.write_text(text, encoding="utf-8")

    def _repr_html_(self) -> str:
        return svg.scrolling(self.svg())


def inline_svg(figure: Figure) -> str:
    """Its text stays text, which a browser draws in any script."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fsldep"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text := StringIO(), format="svg", metadata=unsigned)
    return text.getvalue()[text.getvalue().index("<svg") :]


def _layout(vectors: np.ndarray) -> np.ndarray:
    """Sammon's mapping, which keeps short distances best, from the principal components."""
    wanted = pdist(vectors, "sqeuclidean") + 1e-3
    axes, sizes, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    start = np.pad(axes * sizes, [(0, 0), (0, 2)])[:, :2]
    start = start + np.random.default_rng(0).normal(0, 1e-3, start.shape)

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        apart = pdist(places := flat.reshape(-1, 2)) + 1e-9
        pull = squareform(2 * (apart - wanted) / (wanted * apart))
        slope = pull.sum(1, keepdims=True) * places - pull @ places
        return ((apart - wanted) ** 2 / wanted).sum(), slope.ravel()

    places = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(-1, 2)
    return places / (np.ptp(places, axis=0) + 1e-9) * [0.9, 0.55] * np.sqrt(len(places))


def _spread(places: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Move labels up or down until none covers another."""
    widths = (letters[:, None] + letters + 4) * _LETTER / 2
    beside = (np.abs(places[:, None, 0] - places[:, 0]) < widths) & ~np.eye(len(places), dtype=bool)
    for _ in range(300):
        gaps = places[:, None, 1] - places[:, 1]
        places[:, 1] += (beside * np.sign(gaps) * (_LINE - np.abs(gaps)).clip(0)).sum(1) / 2
    return places
