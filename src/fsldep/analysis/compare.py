"""Embedding regression: whether a word's use goes with covariates of its texts."""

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
from fsldep.analysis.regression import LEVEL
from fsldep.analysis.study import Study, add_limits, add_p_values, as_frame, require_results, skip
from fsldep.analysis.texts import ALL_TEXT, Concordance

MIN_USES = 5
COLUMNS = ["word", "term", "comparison", "uses", "clusters", "effect", "debiased", "low", "high"]
COLUMNS += ["p", "p_uncorrected", "p_controls"]


def compare(
    study: Study, words: Sequence[Concordance], model: Model, control_count: int
) -> pd.DataFrame:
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
    add_p_values(rows)
    found = {(row["word"], name) for row in rows if row["p"] < LEVEL for name in row["sources"]}
    for group in groups:
        group["differs"] = (group["word"], group["column"]) in found
    return as_frame(
        rows,
        COLUMNS,
        findings=add_limits(_state_findings(rows), study, rows),
        design=study.describe_design(len(rows)),
        groups=groups,
        skipped=skipped,
        method=study.embed.name,
        formula=model.text,
    )


def _test_word(
    study: Study, uses: Concordance, vectors: np.ndarray, model: Model, controls: Controls
) -> list[dict[str, Any]]:
    """A row for each term, with the permutations' `statistics` in place of p."""
    if len(vectors) < MIN_USES:
        raise Untestable(
            f"it has too few uses beside known words: {len(vectors)}, of {MIN_USES} needed"
        )
    covariates = model.covariates(uses.rows)
    design = model.design(covariates)
    comparisons, rows = name_terms(design, covariates), {}
    for clusterings, terms in _terms_by_clusterings(study, design).items():
        fits = [
            fit_regression(design, vectors, each.of(uses), covariates, each.unit, each.remedy)
            for each in clusterings
        ]
        effects = [each.effects(sandwich=isinstance(study.embed, ByMatrix)) for each in fits]
        draws = study.permutations, study.seed
        statistics = [each.permute([[at] for at in terms], *draws) for each in fits]
        counts, as_large = controls.rank(uses, design, fits[0], clusterings[0])
        for place, at in enumerate(terms):
            rows[at] = {
                "word": uses.word,
                "term": design.terms[at],
                "comparison": comparisons[at],
                "uses": len(vectors),
                "clusters": min(len(each.labels) for each in fits),
                "effect": effects[0].effect[at],
                "debiased": effects[0].debiased[at],
                "low": min(each.low[at] for each in effects),
                "high": max(each.high[at] for each in effects),
                "p_controls": (as_large[at] + 1) / (counts[at] + 1) if counts[at] else np.nan,
                "controls": counts[at],
                "controls_as_large": as_large[at],
                "sources": design.sources[at],
                "statistics": [each[place] for each in statistics],
                "least_p": max(each.least_p([at], *draws) for each in fits),
            }
    return [rows[at] for at in sorted(rows)]


def _terms_by_clusterings(
    study: Study, design: DesignMatrix
) -> dict[tuple[Clustering, ...], list[int]]:
    terms = defaultdict(list)
    for at, (term, sources) in enumerate(zip(design.terms, design.sources, strict=True)):
        if term != "Intercept":
            terms[study.dependence.of(sources or study.dependence.clusterings)].append(at)
    return terms


def _state_findings(rows: list[dict[str, Any]]) -> list[str]:
    """Say in sentences what the rows show, beginning with words that stand out from controls."""
    found = [row for row in rows if row["p"] < LEVEL]
    found.sort(key=lambda row: np.nan_to_num(row["p_controls"], nan=1))
    sentences = [_state_difference(row, len(found)) for row in found]
    if rest := sum(row["least_p"] < LEVEL <= row["p"] for row in rows):
        sentences.append(f"No difference is shown in {rest:,} of {len(rows):,} test(s).")
    return sentences


def _state_difference(row: dict[str, Any], findings: int) -> str:
    """Each of so many `findings` has a chance to stand out from its controls."""
    if row["word"] == ALL_TEXT:
        return f"The texts differ ({row['comparison']})."
    word, comparison, controls = repr(row["word"]), row["comparison"], row["controls"]
    if 1 / (controls + 1) > LEVEL and not row["controls_as_large"]:
        return (
            f"{word} differs ({comparison}). Whether it differs more than ordinary words do is not "
            f"known, as that takes 19 control words and it has {controls}."
        )
    counted = f"Of {controls} control words, {row['controls_as_large']} differ as much"
    if row["p_controls"] * findings <= LEVEL:
        return f"{word} differs more than ordinary words do ({comparison}). {counted}."
    if row["p_controls"] <= LEVEL:
        return (
            f"{word} may differ more than ordinary words do ({comparison}). {counted}, but among "
            f"{findings} findings that can happen by chance."
        )
    return f"{word} differs, but not clearly more than ordinary words do ({comparison}). {counted}."


def _describe_groups(
    study: Study, uses: Concordance, vectors: np.ndarray, model: Model
) -> list[dict[str, Any]]:
    described = []
    for name, values in model.covariates(uses.rows).items():
        if groups := split_into_groups(values):
            clusters = pd.Series(study.dependence.of([name])[0].of(uses))
            weights = 1 / clusters.groupby(clusters).transform("size").to_numpy()
            found = describe(study, uses, vectors, groups, weights)
            described += [{"word": uses.word, "column": name} | each for each in found]
    return described
