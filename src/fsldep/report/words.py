"""Show inferred words: on the terminal, as JSON, or on a map among their neighbours."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from fsldep.errors import FsldepError, escape_controls
from fsldep.report.explanation import Explanation
from fsldep.report.output import (
    Picture,
    print_lines,
    print_table,
    render_png,
    render_svg,
)
from fsldep.space import VectorSpace, unit
from fsldep.space.formats.load import list_space_inputs
from fsldep.space.vector_space import Neighbours

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_SKIPPED = 5  # inputs without the word that are listed
_HARVEST_ROWS = 20  # that are printed of the words with a vector, and again of those without
_HARVEST_NEIGHBOURS = 5

MAX_MAP_WORDS = 30
MAX_MAP_POINTS = 400  # new words and neighbours together
# In inches.
_LETTER_WIDTH = 0.075
_LINE_HEIGHT = 0.2
_ROOM_PER_LABEL = (0.9, 0.55)  # across and down
_SPREADING_STEPS = 300


class InferredWord(Protocol):
    """What is shown of a word. `fsldep.Result` has all this, and explains it."""

    @property
    def word(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def fit(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def confidence(self) -> float: ...
    @property
    def sentences(self) -> list[str]: ...
    @property
    def skipped(self) -> list[str]: ...
    @property
    def vector(self) -> np.ndarray | None: ...
    @property
    def neighbourhood(self) -> VectorSpace: ...
    def require_vector(self) -> np.ndarray: ...
    def neighbours(self, count: int, *, raw: bool = False) -> Neighbours: ...
    def explain(self) -> Explanation: ...


def print_word(result: InferredWord, count: int, *, raw: bool, explain: bool) -> None:
    """Print one word with its sentences and `count` neighbours. It must have a vector."""
    vector = result.require_vector()
    start = " ".join(f"{value:.3f}" for value in vector[:4])
    print_lines(
        f"{result.word}: {result.status}, by {result.description}. {result.message}",
        *(f"  used: {sentence}" for sentence in result.sentences),
        *(f"  skipped: {text}" for text in result.skipped[:_MAX_SKIPPED]),
        f"  vector: {start} ... ({len(vector)} numbers; --json has all)",
        "",
        *(f"  {cosine:.3f}  {word}" for word, cosine in result.neighbours(count, raw=raw)),
    )
    if explain:
        print(f"\n{result.explain()}")


def print_words(results: Sequence[InferredWord], count: int, *, raw: bool = False) -> None:
    """Print a table with a row for each word, and then the method that inferred them all."""
    rows = []
    for result in results:
        neighbours = ", ".join(word for word, _ in _find_neighbours(result, count, raw))
        # The sentences' numbers mean nothing where the sentences are not listed.
        message = re.sub(r"(?<=two senses): .*", ".", result.message)
        about = "; ".join(filter(None, [neighbours, message]))
        confidence = f"{result.confidence:.2f}"
        rows.append([result.word, result.status, confidence, len(result.sentences), about])
    headings = ["word", "status", "confidence", "sentences", "neighbours"]
    print_table(headings, rows, left=headings, wrapped=["word", "neighbours"])
    if results:
        method, fit = results[0].method, results[0].fit
        print_lines(f"By {method} ({fit})." if fit else f"By {method}.")


def print_words_as_json(
    results: Sequence[InferredWord], count: int, *, raw: bool = False, explain: bool = False
) -> None:
    """Print one JSON object for each word, each on a line of its own."""
    names = ("word", "status", "message", "method", "fit", "sentences", "skipped")
    for result in results:
        entry = {name: getattr(result, name) for name in names}
        entry["confidence"] = round(result.confidence, 4)
        entry["vector"] = None
        entry["neighbours"] = [
            {"word": word, "cosine": round(cosine, 4)}
            for word, cosine in _find_neighbours(result, count, raw)
        ]
        if result.vector is not None:
            # By way of text, a float32 keeps only the digits that it needs.
            entry["vector"] = [float(str(value)) for value in result.vector]
            if explain:
                entry["contributions"] = result.explain().contributions
        print(json.dumps(entry, ensure_ascii=False))


def _find_neighbours(result: InferredWord, count: int, raw: bool) -> Neighbours:
    return [] if result.vector is None else result.neighbours(count, raw=raw)


def print_harvest(results: Sequence[InferredWord], *, as_json: bool) -> None:
    """Print every word as JSON, or else a table of the most confident ones and some that failed."""
    if as_json:
        print_words_as_json(results, _HARVEST_NEIGHBOURS)
        return
    placed = [result for result in results if result.vector is not None]
    placed.sort(key=lambda result: -result.confidence)
    failed = [result for result in results if result.vector is None]
    shown = placed[:_HARVEST_ROWS] + failed[:_HARVEST_ROWS]
    print_words(shown, _HARVEST_NEIGHBOURS)
    if len(shown) < len(results):
        print_lines(
            f"The table shows {len(shown)} of {len(results):,} words, the most confident first. "
            "--json has all."
        )


def summarise_harvest(
    results: Sequence[InferredWord], *, known: int, replaced: bool, unconfident: int
) -> str:
    """Count the words of each status, those that the space knew, and those that were left out."""
    statuses = Counter(result.status for result in results)
    parts = [", ".join(f"{count:,} {status}" for status, count in statuses.most_common())]
    if known:
        outcome = "given new vectors" if replaced else "left as they were"
        parts.append(f"{known:,} known already, and {outcome}")
    if unconfident:
        parts.append(f"{unconfident:,} below --min-confidence")
    return "; ".join(filter(None, parts))


@dataclass(frozen=True, repr=False)
class WordMap(Picture):
    """New words and their neighbours, laid out so that similar words stand close together."""

    suffixes: ClassVar[tuple[str, ...]] = (".svg", ".png", ".html")

    labels: list[str]  # the new words, and then the neighbours
    places: np.ndarray  # (labels, 2), in inches
    links: list[list[int]]  # for each new word, the indices of its neighbours
    inputs: Sequence[Path]
    title: str = "New words, with their confidence, among their neighbours"

    def figure(self) -> "Figure":
        """Draw the map, with a colour for each new word and its lines to its neighbours."""
        from matplotlib.figure import Figure  # which is slow to import

        longest = max(map(len, self.labels)) * _LETTER_WIDTH
        margin = [longest / 2 + _LINE_HEIGHT, 2 * _LINE_HEIGHT]
        low = self.places.min(0) - margin
        high = self.places.max(0) + margin
        figure = Figure(figsize=tuple(high - low))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        axes.set_axis_off()
        for word, others in enumerate(self.links):
            for other in others:
                axes.plot(*self.places[[word, other]].T, color=f"C{word}", alpha=0.3, linewidth=0.8)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.8}
        for at, (label, (x, y)) in enumerate(zip(self.labels, self.places, strict=True)):
            text = axes.text(x, y, label, ha="center", va="center", size=9, color="#333")
            text.set(bbox=backing, parse_math=False)
            if at < len(self.links):
                text.set(color=f"C{at}", weight="bold")
        return figure

    def svg(self) -> str:
        """Give the map as SVG."""
        return str(render_svg(self.figure()))

    def _render(self, suffix: str) -> str | bytes:
        return render_png(self.figure(), dpi=130) if suffix == ".png" else super()._render(suffix)


def map_words(results: Sequence[InferredWord], neighbours: int) -> WordMap:
    """Lay out the words that got a vector, each with so many neighbours."""
    placed = [result for result in results if result.vector is not None]
    if not 0 < len(placed) <= MAX_MAP_WORDS or len(placed) * (1 + neighbours) > MAX_MAP_POINTS:
        raise FsldepError(
            f"A map takes 1 to {MAX_MAP_WORDS} words with vectors and {MAX_MAP_POINTS} points in "
            f"all, and got {len(placed)} words with {neighbours} neighbours each."
        )
    labels = [f"{result.word} ({result.confidence:.2f})" for result in placed]
    vectors = [result.require_vector() for result in placed]
    # In a harvest, one new word may be another's neighbour. It is drawn only once.
    index_of = {result.word: at for at, result in enumerate(placed) if _is_inferred_word(result)}
    links = []
    for result in placed:
        space, nearest = result.neighbourhood, [word for word, _ in result.neighbours(neighbours)]
        for word in nearest:
            if word not in index_of:
                index_of[word] = len(labels)
                labels.append(word)
                vectors.append(space.vectors[space.row(word)])
        links.append([index_of[word] for word in nearest])
    labels = [escape_controls(label) for label in labels]
    places = _spread_labels(_project_to_plane(unit(np.array(vectors))), labels)
    return WordMap(labels, places, links, list_space_inputs(placed[0].neighbourhood))


def _is_inferred_word(result: InferredWord) -> bool:
    """Whether a result's word is among its own possible neighbours, with the result's vector."""
    space = result.neighbourhood
    (row,) = space.vocabulary.ids([result.word])
    return np.array_equal(space.vectors[row], result.require_vector())


def _project_to_plane(vectors: np.ndarray) -> np.ndarray:
    """Place vectors by Sammon's mapping, which keeps short distances best.

    It starts from the first two principal components. The small constants and the noise keep
    equal vectors from causing a division by zero.
    """
    from scipy.optimize import minimize  # which is slow to import
    from scipy.spatial.distance import pdist, squareform

    wanted = pdist(vectors, "sqeuclidean") + 1e-3
    components, sizes, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    start = np.pad(components * sizes, [(0, 0), (0, 2)])[:, :2]
    start = start + np.random.default_rng(0).normal(0, 1e-3, start.shape)

    def measure_stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        places = flat.reshape(-1, 2)
        distances = pdist(places) + 1e-9
        pull = squareform(2 * (distances - wanted) / (wanted * distances))
        gradient = pull.sum(1, keepdims=True) * places - pull @ places
        return ((distances - wanted) ** 2 / wanted).sum(), gradient.ravel()

    places = minimize(measure_stress, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(-1, 2)
    return places / (np.ptp(places, axis=0) + 1e-9) * _ROOM_PER_LABEL * np.sqrt(len(places))


def _spread_labels(places: np.ndarray, labels: list[str]) -> np.ndarray:
    """Move labels up or down until none covers another."""
    letters = np.array([len(label) + 2 for label in labels])  # with a space on each side
    widths = (letters[:, None] + letters) * _LETTER_WIDTH / 2
    may_overlap = np.abs(places[:, None, 0] - places[:, 0]) < widths
    np.fill_diagonal(may_overlap, False)
    for _ in range(_SPREADING_STEPS):
        gaps = places[:, None, 1] - places[:, 1]
        overlaps = (_LINE_HEIGHT - np.abs(gaps)).clip(0)
        places[:, 1] += (may_overlap * np.sign(gaps) * overlaps).sum(1) / 2
    return places
