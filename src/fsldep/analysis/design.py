"""Say what a design's columns compare, and check that a word's uses can be fitted to them."""

import numpy as np
import pandas as pd

from fsldep.analysis.formula import DesignMatrix, UntestableError
from fsldep.analysis.regression import Regression
from fsldep.corpus.formats.rows import as_text

MAX_GROUPS = 12  # a covariate with more values is not split into groups by them
SPARE_CLUSTERS = 2  # that a test needs beyond one for each coefficient
_MAX_NUMERIC_GROUPS = 3  # a number with more values is cut at its median instead


def split_into_groups(values: pd.Series) -> dict[str, np.ndarray]:
    """Mark the members of each of a covariate's groups.

    A number with many values is cut at its median, and a category with too many has no groups.
    """
    if values.dtype != "category" and values.nunique() > _MAX_NUMERIC_GROUPS:
        middle = min(values.median(), values[values < values.max()].max())
        low = (values <= middle).to_numpy()
        return {f"up to {middle:g}": low, f"above {middle:g}": ~low}
    levels = values.drop_duplicates().sort_values().tolist()
    if len(levels) > MAX_GROUPS:
        return {}
    return {as_text(level): (values == level).to_numpy() for level in levels}


def name_terms(design: DesignMatrix, covariates: pd.DataFrame) -> list[str]:
    """Say what each column compares, as in "party: Republican against Democratic"."""
    names, baselines = {}, {}
    for at, (term, sources) in enumerate(zip(design.terms, design.sources, strict=True)):
        if len(sources) != 1:
            continue
        source = sources[0]
        column = design.matrix[:, at]
        siblings = design.matrix[:, [each == sources for each in design.sources]]
        ones = covariates[source][column == 1].drop_duplicates().tolist()
        zeros = covariates[source][~siblings.any(1)].drop_duplicates().tolist()
        if len(ones) == len(zeros) == 1 and np.isin(column, (0, 1)).all():
            names[term] = f"{source}: {as_text(ones[0])} against {as_text(zeros[0])}"
            baselines[source] = f"{source} is {as_text(zeros[0])}"
        else:
            names[term] = f"{term}: one unit more"
            baselines[source] = f"{term} is 0"

    def name(term: str, sources: list[str]) -> str:
        """Name one term. In an interaction, it holds where the others are at their baselines."""
        parts = [names[main] for main in names if f":{main}:" in f":{term}:"]
        if term not in names and len(parts) < 2:
            return term
        said = names.get(term) or f"the interaction of ({') and ('.join(parts)})"
        wider = {other for each in design.sources if {*each} > {*sources} for other in each}
        fixed = [baselines[other] for other in baselines if other in wider - {*sources}]
        return f"{said}, where {' and '.join(fixed)}" if fixed else said

    return [*map(name, design.terms, design.sources)]


def fit_regression(
    design: DesignMatrix,
    vectors: np.ndarray,
    clusters: np.ndarray,
    covariates: pd.DataFrame,
    unit: str,
    remedy: str,
) -> Regression:
    """Fit the design, or raise an UntestableError with the reason.

    For that message, `unit` is what a cluster is called, and `remedy` is said where there are too
    few.
    """
    too_few = f"is a group of one {unit} among its uses, and that is too few clusters{remedy}"
    for name, values in covariates.items():
        if values.dtype == "category" or values.nunique() == 2:
            counts = pd.Series(clusters).groupby(values, observed=True).nunique()
            if counts.min() < 2:
                level = counts.index.tolist()[counts.to_numpy().argmin()]
                raise UntestableError(f"the {name} {level!r} {too_few}")
    count = len(np.unique(clusters))
    needed = len(design.terms) + SPARE_CLUSTERS
    if count < needed:
        raise UntestableError(
            f"it has too few clusters: {count}, where the formula needs {needed}, and each {unit} "
            f"is one{remedy}"
        )
    if (at := find_dependent_column(design.matrix)) is not None:
        scaled = design.matrix / np.linalg.norm(design.matrix, axis=0).clip(1e-300)
        shares = np.linalg.lstsq(scaled[:, :at], scaled[:, at])[0]
        others = [
            term for term, share in zip(design.terms, shares, strict=False) if abs(share) > 1e-6
        ]
        cause = f"is collinear with {', '.join(others)}" if others else "is 0 for all its uses"
        raise UntestableError(f"the term {design.terms[at]} {cause}. Leave a term out")
    fitted = Regression(design.matrix, vectors, clusters)
    if (use := fitted.find_lone_cluster()) is not None:
        cell = ", ".join(f"{name} {values.tolist()[use]!r}" for name, values in covariates.items())
        raise UntestableError(f"{cell} {too_few}")
    return fitted


def find_dependent_column(matrix: np.ndarray) -> int | None:
    """Find the first column that is a linear combination of those before it."""
    scaled = matrix / np.linalg.norm(matrix, axis=0).clip(1e-300)
    dependent = np.abs(np.diagonal(np.linalg.qr(scaled, "r"))) < 1e-7
    return int(dependent.argmax()) if dependent.any() else None
