"""Embedding regression: whether a word's use goes with covariates of its texts."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.controls import Controls
from fsldep.analysis.describe import describe
from fsldep.analysis.design import (
    DesignMatrix,
    Model,
    Untestable,
    fit_regression,
    name_terms,
    split_into_groups,
)
from fsldep.analysis.embedding import ByMatrix
from fsldep.analysis.regression import LEVEL, Regression, corrected_p_values, p_values
from fsldep.analysis.study import Study, as_frame, require_results, skip
from fsldep.analysis.uses import ALL_TEXT, Uses

log = logging.getLogger(__name__)

MIN_USES = 5
COLUMNS = ["word", "term", "comparison", "uses", "clusters", "effect", "debiased", "low", "high"]
COLUMNS += ["p", "p_uncorrected", "p_controls"]
_ENOUGH_CLUSTERS = 12  # with so many, some permutations' signs always differ enough


def compare(study: Study, words: Sequence[Uses], model: Model, control_count: int) -> pd.DataFrame:
    """Test each term of the model for each word, beside so many control words."""
    controls = Controls(study, words, model, control_count)
    rows, groups, skipped = [], [], dict[str, str]()
    for uses, vectors in study.embed_uses(words):
        try:
            rows += _test_word(study, uses, vectors, model, controls)
        except Untestable as cause:
            skip(skipped, uses.word, cause, quietly=len(words) == 1)
        else:
            groups += _describe_groups(study, uses, vectors, model)
    require_results(rows, skipped)
    statistics = np.array([row["statistics"] for row in rows])
    for row, p, alone in zip(
        rows, corrected_p_values(statistics), p_values(statistics), strict=True
    ):
        row |= {"p": p, "p_uncorrected": alone}
    found = {(row["word"], name) for row in rows if row["p"] < LEVEL for name in row["sources"]}
    for group in groups:
        group["differs"] = (group["word"], group["column"]) in found
    return as_frame(
        rows,
        COLUMNS,
        findings=_state_findings(rows),
        design=study.describe_design(len(rows)),
        groups=groups,
        skipped=skipped,
        method=study.embed.name,
        formula=model.text,
    )


def _test_word(
    study: Study, uses: Uses, vectors: np.ndarray, model: Model, controls: Controls
) -> list[dict[str, Any]]:
    """A row for each term, with the permutations' `statistics` in place of p."""
    if len(vectors) < MIN_USES:
        raise Untestable(
            f"it has too few uses beside known words: {len(vectors)}, of {MIN_USES} needed"
        )
    covariates = model.covariates(uses.rows)
    design = model.design(covariates)
    comparisons, rows = name_terms(design, covariates), {}
    for clustering, terms in _terms_by_clustering(study, design).items():
        clusters = clustering.of(uses)
        fitted = fit_regression(design, vectors, clusters, covariates, clustering.unit)
        effects = fitted.effects(sandwich=isinstance(study.embed, ByMatrix))
        statistics = fitted.permute([[at] for at in terms], study.permutations, study.seed)
        counts, as_large = controls.rank(uses, design, fitted, clustering)
        for at, own in zip(terms, statistics, strict=True):
            rows[at] = {
                "word": uses.word,
                "term": design.terms[at],
                "comparison": comparisons[at],
                "uses": len(vectors),
                "clusters": len(fitted.labels),
                **{name: values[at] for name, values in effects._asdict().items()},
                "p_controls": (as_large[at] + 1) / (counts[at] + 1) if counts[at] else np.nan,
                "controls": counts[at],
                "controls_as_large": as_large[at],
                "sources": design.sources[at],
                "statistics": own,
                "least_p": _least_p(study, design, clusters, at),
            }
    return [rows[at] for at in sorted(rows)]


def _terms_by_clustering(study: Study, design: DesignMatrix) -> dict[Clustering, list[int]]:
    """A term is tested with the largest clusters that any of its covariates has."""
    terms = defaultdict(list)
    for at, (term, sources) in enumerate(zip(design.terms, design.sources, strict=True)):
        if term != "Intercept":
            own = (study.clusterings[name] for name in sources or study.clusterings)
            terms[min(own, key=Clustering.count)].append(at)
    return terms


def _least_p(study: Study, design: DesignMatrix, clusters: np.ndarray, term: int) -> float:
    """The p that a difference with no noise at all would get."""
    if len(np.unique(clusters)) >= _ENOUGH_CLUSTERS:
        return 0.0
    noiseless = Regression(design.matrix, design.matrix[:, [term]], clusters)
    return float(p_values(noiseless.permute([[term]], study.permutations, study.seed))[0])


def _state_findings(rows: list[dict[str, Any]]) -> list[str]:
    """Say in sentences what the rows show, beginning with words that stand out from controls."""
    found = [row for row in rows if row["p"] < LEVEL]
    found.sort(key=lambda row: np.nan_to_num(row["p_controls"], nan=1))
    sentences = [*map(_state_difference, found)]
    if hopeless := [row for row in rows if row["least_p"] >= LEVEL and row["p"] >= LEVEL]:
        sentences.append(
            f"There are too few clusters for p to reach .05, however large the difference, in "
            f"{len(hopeless):,} of {len(rows):,} test(s). For example, {hopeless[0]['word']!r} "
            f"has {hopeless[0]['clusters']}."
        )
        log.warning(sentences[-1])
    if rest := len(rows) - len(found) - len(hopeless):
        sentences.append(f"No difference is shown in {rest:,} of {len(rows):,} test(s).")
    return sentences


def _state_difference(row: dict[str, Any]) -> str:
    if row["word"] == ALL_TEXT:
        return f"The texts differ ({row['comparison']})."
    word, comparison, controls = repr(row["word"]), row["comparison"], row["controls"]
    if 1 / (controls + 1) > LEVEL:
        return (
            f"{word} differs ({comparison}), but with {controls} control word(s) it is not known "
            "whether ordinary words differ as much."
        )
    verdict = "differs more" if row["p_controls"] <= LEVEL else "differs, but not clearly more"
    return (
        f"{word} {verdict} than ordinary words do ({comparison}). Of {controls} control words, "
        f"{row['controls_as_large']} differ as much."
    )


def _describe_groups(
    study: Study, uses: Uses, vectors: np.ndarray, model: Model
) -> list[dict[str, Any]]:
    described = []
    for name, values in model.covariates(uses.rows).items():
        if groups := split_into_groups(values):
            clusters = pd.Series(study.clusterings[name].of(uses))
            weights = 1 / clusters.groupby(clusters).transform("size").to_numpy()
            found = describe(study, uses, vectors, groups, weights)
            described += [{"word": uses.word, "column": name} | each for each in found]
    return described
