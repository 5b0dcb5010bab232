"""Semantic change: rank words by how much their use differs between periods."""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.describe import describe
from fsldep.analysis.design import Untestable
from fsldep.analysis.regression import LEVEL, Regression
from fsldep.analysis.study import Study, add_limits, add_p_values, as_frame, require_results, skip
from fsldep.analysis.style import Styles, draw_sample
from fsldep.analysis.texts import Concordance
from fsldep.corpus.formats.tables import as_text
from fsldep.errors import FsldepError
from fsldep.evaluation.change import distances
from fsldep.space import unit

log = logging.getLogger(__name__)

MAX_PERIODS = 50
MIN_TEXTS = 3  # in a period
COLUMNS = ["word", "shift", "low", "high", "p", "p_uncorrected", "uses", "clusters", "change"]
_DESCRIBED = 100  # the first words of the ranking
_NAMED = 20  # words in the finding


def periods_of(values: pd.Series, name: str) -> tuple[list[str], np.ndarray]:
    """Their names in order, and each row's index among them."""
    levels = values.dropna().drop_duplicates().sort_values().tolist()
    if values.dtype == "category" and not values.cat.ordered:  # so that wave 2 precedes wave 10
        levels.sort(key=lambda level: re.sub(r"\d+", lambda n: n[0].zfill(20), str(level)))
    if not 2 <= len(levels) <= MAX_PERIODS:
        raise FsldepError(
            f"The column {name!r} has {len(levels):,} value(s), and needs 2 to {MAX_PERIODS}."
            + " Put them in longer periods, such as decades." * (len(levels) > 2)
        )
    return [*map(as_text, levels)], pd.Index(levels).get_indexer(values.astype(object))


class _Shift(NamedTuple):
    """How far a word's mean vector moves between periods, beyond noise."""

    shift: float
    low: float  # of its 95% interval
    high: float
    course: list[float]  # the shift from its first period to each


def change(
    study: Study, words: Sequence[Concordance], names: list[str], periods: np.ndarray, max_uses: int
) -> pd.DataFrame:
    """`periods` has an index into `names` for each row."""
    sample = draw_sample(study, [uses.word for uses in words], periods)
    clusterings = study.dependence.of(study.dependence.clusterings)
    styles = {each: Styles(sample, periods, each) for each in clusterings}
    samples = [uses.among(uses.sample(periods[uses.rows], max_uses, study.seed)) for uses in words]
    rows, skipped, many = [], dict[str, str](), len(words) > _DESCRIBED
    for uses, vectors in study.embed_uses(samples):
        try:
            kept = _keep_full_periods(uses, periods[uses.rows], clusterings)
        except Untestable as cause:
            skip(skipped, uses.word, cause, quietly=many or len(words) == 1)
        else:
            rows.append(_test_word(study, uses.among(kept), vectors[kept], periods, styles))
    require_results(rows, skipped)
    if skipped and many:
        log.warning(f"Left out {len(skipped):,} words with too few uses in two periods.")

    add_p_values(rows)
    rows.sort(key=lambda row: (row["p"] >= LEVEL, -row["shift"]))
    tested, warnings = {period for row in rows for period in row["course"]}, []
    if lacking := sorted(tested - styles[clusterings[0]].centres.keys()):
        warnings.append(
            f"The period {names[lacking[0]]!r} has too few other words to measure its style, so a "
            "change may be one that all words share."
        )
    groups = [
        {"word": row["word"]} | each | {"differs": bool(row["p"] < LEVEL)}
        for row in rows[:_DESCRIBED]
        for each in _describe_periods(study, row["kept"], row["centred"], names, periods)
    ]
    return as_frame(
        rows,
        COLUMNS,
        findings=add_limits([_state_finding(rows)], study, rows, warnings),
        design=study.describe_design(len(rows)),
        groups=groups,
        courses={row["word"]: {names[p]: d for p, d in row["course"].items()} for row in rows},
        periods=names,
        skipped=skipped,
        method=study.embed.name,
    )


def _keep_full_periods(
    uses: Concordance, periods: np.ndarray, clusterings: Sequence[Clustering]
) -> np.ndarray:
    """Mark the uses in those periods that have enough of them to be tested."""
    kept = pd.Series(uses.rows).groupby(periods).transform("nunique").to_numpy() >= MIN_TEXTS
    if len(np.unique(periods[kept])) < 2:
        raise Untestable(f"it has too few uses: two periods must each have it in {MIN_TEXTS} texts")
    for clustering in clusterings:
        kept &= pd.Series(clustering.of(uses)).groupby(periods).transform("nunique").to_numpy() > 1
        if len(np.unique(periods[kept])) < 2:
            raise Untestable(
                "it has too few clusters: two periods must each have it in two, and each "
                f"{clustering.unit} is one{clustering.remedy}"
            )
    return kept


def _test_word(
    study: Study,
    uses: Concordance,
    vectors: np.ndarray,
    periods: np.ndarray,
    styles: dict[Clustering, Styles],
) -> dict[str, Any]:
    """A word's row, with the permutations' `statistics` in place of p.

    Taking away the periods' styles would make a word seem to change if it alone stayed the same.
    So a change counts only as far as it shows both with them and without them.
    """
    own = periods[uses.rows]
    present, places = np.unique(own, return_inverse=True)
    design = np.column_stack([np.ones(len(own)), own[:, None] == present[1:]])
    fits, shifts = [], []
    for clustering, style in styles.items():
        clusters = clustering.of(uses)
        versions = unit(vectors - style.overall), style.remove(vectors, own, clusters)
        fits += [Regression(design, each, clusters) for each in versions]
        shifts.append(min(map(_measure_shift, fits[-2:])))
    term, draws = [*range(1, len(present))], (study.permutations, study.seed)
    centred = unit(next(iter(styles.values())).centre(vectors, own))
    apart = distances(centred, places, len(present))
    return {
        "word": uses.word,
        "shift": shifts[0].shift,
        "low": min(each.low for each in shifts),
        "high": max(each.high for each in shifts),
        "uses": len(vectors),
        "clusters": min(len(each.labels) for each in fits),
        "change": float(apart[np.triu_indices(len(present), 1)].max()),
        "course": dict(zip(present.tolist(), shifts[0].course, strict=True)),
        "statistics": [each.permute([term], *draws)[0] for each in fits],
        "least_p": max(each.least_p(term, *draws) for each in fits[::2]),
        "kept": uses,
        "centred": centred,
    }


def _measure_shift(fitted: Regression) -> _Shift:
    """Half the squared distance between the two periods' means that lie farthest apart, times the
    share of all periods' spread that is not noise. Debiasing that one pair alone would leave the
    luck that made it the farthest."""
    count = fitted.k
    offsets = np.diag([0.0] + [1.0] * (count - 1))  # each period's mean less the first period's
    contrasts = np.zeros((count, count, count))
    contrasts[0] = offsets - offsets.mean(0)
    contrasts[1:, 0] = offsets[1:]
    effect, debiased, low, high = fitted.effects(contrasts)
    farthest = pdist(offsets @ fitted.coefficients, "sqeuclidean").max() / 2
    scale = farthest / max(effect[0], 1e-30)
    course = [0.0, *(debiased[1:] / 2).tolist()]
    return _Shift(scale * debiased[0], scale * low[0], scale * high[0], course)


def _state_finding(rows: list[dict[str, Any]]) -> str:
    if not (changed := [row["word"] for row in rows if row["p"] < LEVEL]):
        return "No word is shown to change, so the order of the words may be chance."
    named = ", ".join(changed[:_NAMED]) + (" and others" if len(changed) > _NAMED else "")
    return f"The use of {len(changed):,} of {len(rows):,} word(s) changes: {named}."


def _describe_periods(
    study: Study, uses: Concordance, vectors: np.ndarray, names: list[str], periods: np.ndarray
) -> list[dict[str, Any]]:
    own = periods[uses.rows]
    groups = {names[period]: own == period for period in np.unique(own)}
    return describe(study, uses, vectors, groups, np.ones(len(vectors)))
