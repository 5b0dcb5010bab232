"""What `compare` and `change` share: the texts, their design, and the table of results."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering, Dependence
from fsldep.analysis.embedding import Embedder
from fsldep.analysis.regression import LEVEL, corrected_p_values, p_values
from fsldep.analysis.texts import Concordance, Texts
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
    dependence: Dependence
    permutations: int
    seed: int

    def embed_uses(self, words: Sequence[Concordance]) -> Iterator[tuple[Concordance, np.ndarray]]:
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
        table, clusterings = self.texts.table, self.dependence.clusterings
        names = [*clusterings, *(each.column for each in self.dependence.of(clusterings))]
        names = [n for n in names if n and table.find(n) != table.find(self.texts.column)]
        cells = {name: table.cells(name).iloc[[row]].dropna() for name in names}
        return {name: as_text(cell.iloc[0]).strip() for name, cell in cells.items() if len(cell)}

    def describe_design(self, tests: int) -> list[str]:
        """Say in sentences what was studied, what counts as independent, and how p was found."""
        rows, covariates = np.array(self.texts.rows), dict[tuple[Clustering, ...], list[str]]()
        for name in self.dependence.clusterings:
            covariates.setdefault(self.dependence.of([name]), []).append(name)
        sentences = [
            f"There are {len(rows):,} texts, one in each row. The vectors are by {self.embed.name}."
        ]
        for (first, *others), names in covariates.items():
            sentences.append(f"For {', '.join(names)}, {first.describe(rows)}.")
            sentences += [f"A finding must also hold where {c.describe(rows)}." for c in others]
        correction = f"is corrected for all {tests:,} tests" if tests > 1 else "needs no correction"
        return [*sentences, f"p is from {self.permutations:,} permutations, and {correction}."]


def add_p_values(rows: list[dict[str, Any]]) -> None:
    """Give each row `p` and `p_uncorrected`. Its `statistics` are from one or more tests, all of
    which a finding must pass."""
    statistics = np.array([each for row in rows for each in row["statistics"]])
    firsts = np.cumsum([0, *(len(row["statistics"]) for row in rows[:-1])])
    for name, find in [("p", corrected_p_values), ("p_uncorrected", p_values)]:
        for row, p in zip(rows, np.maximum.reduceat(find(statistics), firsts), strict=True):
            row[name] = p


def add_limits(
    findings: list[str], study: Study, rows: list[dict[str, Any]], warnings: Sequence[str] = ()
) -> list[str]:
    """Log the sentences that say what the results cannot show, and put them beside the findings.
    Those that undermine a finding come first."""
    sentences = [*study.dependence.warnings, *warnings]
    undermining = len(sentences)
    if hopeless := [row for row in rows if min(row["least_p"], row["p"]) >= LEVEL]:
        sentences.append(
            f"There are too few clusters for p to reach .05, however large the difference, in "
            f"{len(hopeless):,} of {len(rows):,} test(s). For example, {hopeless[0]['word']!r} "
            f"has {hopeless[0]['clusters']}."
        )
    for sentence in sentences:
        log.warning(sentence)
    return [*sentences[:undermining], *findings, *sentences[undermining:]]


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
