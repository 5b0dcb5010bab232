"""What `compare` and `change` share: the texts, their design, and the table of results."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.embedding import Embedder
from fsldep.analysis.uses import Texts, Uses
from fsldep.corpus.formats.tables import as_text
from fsldep.errors import FsldepError
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

_TOGETHER = 100_000  # uses that are embedded at once, if they are of several words


@dataclass(frozen=True)
class Study:
    space: VectorSpace
    texts: Texts
    embed: Embedder
    clusterings: Mapping[str, Clustering]  # for each covariate
    permutations: int
    seed: int

    def embed_uses(self, words: Sequence[Uses]) -> Iterator[tuple[Uses, np.ndarray]]:
        """Each word's uses that have something to go on, with their vectors."""
        sizes = np.array([len(uses.places) for uses in words])
        batch_of = (sizes.cumsum() - sizes) // _TOGETHER
        for batch in np.unique(batch_of):
            own = [uses for uses, its in zip(words, batch_of, strict=True) if its == batch]
            parts = np.split(self.embed(self.texts, own), sizes[batch_of == batch].cumsum()[:-1])
            for uses, vectors in zip(own, parts, strict=True):
                known = np.asarray(vectors.any(1))
                yield uses.among(known), vectors if known.all() else vectors[known]

    def covariates_of(self, row: int) -> dict[str, str]:
        """A row's cells in the columns that are tested or clustered by, but for its text."""
        table = self.texts.table
        names = [*self.clusterings, *(each.column for each in self.clusterings.values())]
        cells = {name: table.cells(name).iloc[row] for name in names if name}
        return {
            name: as_text(cell).strip()
            for name, cell in cells.items()
            if pd.notna(cell) and table.find(name) != table.find(self.texts.column)
        }

    def describe_design(self, tests: int) -> list[str]:
        """Say in sentences what was studied, what counts as independent, and how p was found."""
        rows, covariates = np.array(self.texts.rows), dict[Clustering, list[str]]()
        for name, clustering in self.clusterings.items():
            covariates.setdefault(clustering, []).append(name)
        sentences = [
            f"There are {len(rows):,} texts, whose uses were embedded by {self.embed.name}."
        ]
        for clustering, names in covariates.items():
            sentences.append(f"For {' and '.join(names)}, {clustering.describe(rows)}.")
        correction = f"is corrected for all {tests:,} tests" if tests > 1 else "needs no correction"
        return [*sentences, f"p is from {self.permutations:,} permutations, and {correction}."]


def skip(skipped: dict[str, str], word: str, cause: object, *, quietly: bool = False) -> None:
    """Record why a word has no result."""
    skipped[word] = f"{word!r} was left out, as {cause}."
    if not quietly:
        log.warning(skipped[word])


def require_results(rows: Sequence[object], skipped: dict[str, str]) -> None:
    if not rows:
        raise FsldepError(" ".join(["There is no result.", *[*skipped.values()][:3]]))


def as_frame(rows: list[dict[str, Any]], columns: list[str], **about: Any) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=columns)
    frame.attrs = about
    return frame
