"""Turn a formula into the columns of a regression, and say what each of them compares."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.transforms import TRANSFORMS

from fsldep.analysis.regression import Regression
from fsldep.analysis.table import TextTable
from fsldep.corpus.formats.rows import as_text
from fsldep.errors import FsldepError

MAX_COEFFICIENTS = 64  # since each cluster has a matrix with a row and a column for each
MAX_GROUPS = 12  # a covariate with more values is not split into groups by them
SPARE_CLUSTERS = 2  # that a test needs beyond one for each coefficient
_MAX_NUMERIC_GROUPS = 3  # a number with more values is cut at its median instead


class UntestableError(FsldepError):
    """One word's uses allow no test. Its message ends the sentence "It was left out, as ..."."""


class DesignMatrix(NamedTuple):
    """A formula's columns for the uses of one word."""

    terms: list[str]  # one for each column
    matrix: np.ndarray  # (uses, terms)
    sources: list[list[str]]  # the covariates from which each column is made
    spec: ModelSpec  # which gives the same columns for other uses


class Model:
    """The right-hand side of a formula, with the table's columns that it names.

    Only the formula is ever evaluated: the table gives it nothing but arrays.
    """

    def __init__(self, formula: str, table: TextTable) -> None:
        left, _, right = str(formula).strip().partition("~")
        if right and left:
            raise FsldepError(f"Give the words apart, and as the formula only {right.strip()!r}.")
        self.text = right or left
        # A column's whole name needs no quoting, whatever characters it has.
        named = table.find(self.text) and "`" not in self.text
        try:
            self.formula = Formula(f"`{self.text}`" if named else self.text)
            names = sorted(
                {
                    str(v).partition(".")[0] if not table.find(v) else str(v)
                    for v in self.formula.required_variables
                }
            )
        except Exception as error:  # the library's own, or Python's for the code within it
            raise _make_formula_error(self.text, error) from None
        names = [name for name in names if table.find(name) or name not in TRANSFORMS]
        if not isinstance(self.formula, SimpleFormula) or not names:
            raise FsldepError(
                f"The formula {self.text!r} must name covariates, as party + age does."
            )
        self.columns = {name: table.covariate(name) for name in names}

    def covariates(self, rows: np.ndarray) -> pd.DataFrame:
        """Give the covariates in some rows, with only the categories that those rows have."""
        frame = pd.DataFrame(
            {n: c.iloc[rows].reset_index(drop=True) for n, c in self.columns.items()}
        )
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        for name in frame.select_dtypes(float):  # so that C(year) names 2020, and not 2020.0
            if (frame[name] % 1 == 0).all() and f"C({name}" in self.text.replace("`", ""):
                frame[name] = frame[name].astype(int)
        return frame

    def design(self, covariates: pd.DataFrame) -> DesignMatrix:
        """Compute the formula's columns for one word's uses, or say why they allow no test."""
        for name, values in covariates.items():
            count = values.nunique()
            if count < 2:
                raise UntestableError(f"all its uses have the {name} {values.tolist()[0]!r}")
            if values.dtype == "category" and count > MAX_COEFFICIENTS:
                raise UntestableError(_describe_too_many(count))
        design = self.evaluate(self.formula, covariates)
        if "Intercept" not in design.terms:
            raise FsldepError(
                f"The formula {self.text!r} has no intercept, so it would compare vectors with 0 "
                "and not with each other. Leave out its 0 or its -1."
            )
        if len(design.terms) > MAX_COEFFICIENTS:
            raise UntestableError(_describe_too_many(len(design.terms)))
        if not np.isfinite(design.matrix).all():
            raise UntestableError("the formula gives no finite number for some of its uses")
        return design

    def evaluate(self, formula: Formula | ModelSpec, covariates: pd.DataFrame) -> DesignMatrix:
        """Compute the columns of this formula, or of the `spec` of an earlier design."""
        try:
            with warnings.catch_warnings(action="ignore"):
                frame = formula.get_model_matrix(covariates, context={}, na_action="ignore")
            matrix = np.asarray(frame, float)
        except Exception as error:
            raise _make_formula_error(self.text, error) from None
        spec = frame.model_spec
        sources = []
        for term, columns in spec.term_indices.items():
            used = {str(variable) for variable in spec.term_variables[term]}
            used |= {name.partition(".")[0] for name in used}
            sources += [[name for name in self.columns if name in used]] * len(columns)
        return DesignMatrix([*map(str, frame.columns)], matrix, sources, spec)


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


def _describe_too_many(count: int) -> str:
    return f"the formula gives {count:,} coefficients, and the limit is {MAX_COEFFICIENTS}"


def _make_formula_error(formula: str, error: Exception) -> FsldepError:
    cause = str(error).strip().partition("\n")[0][:200]
    return FsldepError(
        f"The formula {formula!r} is wrong ({cause}). Put a name with spaces between backticks."
    )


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
