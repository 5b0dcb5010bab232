"""Read a formula, and compute its columns through the Formulaic library."""

import builtins
import keyword
import math
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.transforms import TRANSFORMS, C
from formulaic.transforms.contrasts import ContrastsRegistry as contr

from fsldep.analysis.table import TextTable
from fsldep.errors import FsldepError

MAX_COEFFICIENTS = 64  # since each permutation has a sum of vectors for each

_TOKEN = re.compile(
    r"""(?:\bQ\((?P<mark>["'])|`)(?P<quoted>.*?)(?(mark)(?P=mark)\)|`)"""
    r"""|(?P<string>"[^"]*"|'[^']*')|(?P<power>\^)"""
    r"|(?<![\w.])(?P<name>[^\W\d][\w.]*)(?=(?P<call>\s*\()|(?P<setting>\s*=(?!=))|)"
)
_FROM_R = {"as.factor": "factor", "as.numeric": "I", "TRUE": "True", "FALSE": "False"}
# Formulaic sees only such aliases, since a heading may be no name in Python, or be a function's.
_ALIAS = re.compile(r"_column\d+_")


class UntestableError(FsldepError):
    """One word's uses allow no test. Its message ends the sentence "It was left out, as ..."."""


class DesignMatrix(NamedTuple):
    """A formula's columns for the uses of one word."""

    terms: list[str]  # one for each column
    matrix: np.ndarray  # (uses, terms)
    sources: list[list[str]]  # the covariates from which each column is made
    spec: ModelSpec  # which gives the same columns for other uses


def list_possible_columns(formula: str) -> list[str]:
    """List all that may be a column's name in a formula."""
    text = str(formula).strip().lstrip("~").strip()
    return [text, *(token["quoted"] or token["name"] or "" for token in _TOKEN.finditer(text))]


class Model:
    """The right-hand side of a formula, with the table's columns that it names.

    Only the formula is ever evaluated: the table gives it nothing but arrays.
    """

    def __init__(self, formula: str, table: TextTable) -> None:
        left, _, right = str(formula).strip().partition("~")
        if right and left:
            raise FsldepError(f"Give the words apart, and as the formula only {right.strip()!r}.")
        self.text = (right or left).strip()
        self._aliases: dict[str, str] = {}  # by the columns' names
        # A column's whole name needs no quoting, whatever characters it has.
        if table.find(self.text):
            aliased = self._make_alias(self.text, table)
        else:
            aliased = _TOKEN.sub(lambda token: self._rewrite(token, table), self.text)
        if not self._aliases:
            raise FsldepError(
                f"The formula {self.text!r} must name covariates, as party + age does."
            )
        try:
            self.formula = Formula(aliased)
        except Exception as error:  # the library's own, or Python's for the code within it
            raise self._make_error(error) from None
        if not isinstance(self.formula, SimpleFormula):
            raise self._make_error(ValueError("it has several parts"))
        grouped = re.findall(rf"\b(?:C|factor)\(\s*({_ALIAS.pattern})\s*[,)]", aliased)
        self._grouped = [name for name, alias in self._aliases.items() if alias in grouped]
        self.columns = {
            name: table.covariate(name, as_groups=name in self._grouped)
            for name in sorted(self._aliases)
        }

    def _rewrite(self, token: re.Match[str], table: TextTable) -> str:
        """Give a token as Formulaic should see it: a column's alias, or Python's word for R's."""
        name = token["name"]
        if token["quoted"] is not None:
            return self._make_alias(token["quoted"], table)
        if not name or token["setting"]:
            return "**" if token["power"] else token[0]
        if table.find(name) and not token["call"]:
            return self._make_alias(name, table)
        if name in _FROM_R:
            return _FROM_R[name]
        first, dot, attributes = name.partition(".")
        if dot and table.find(first) and (token["call"] or hasattr(pd.Series, attributes)):
            return f"{self._make_alias(first, table)}.{attributes}"
        is_constant = keyword.iskeyword(name) or isinstance(getattr(builtins, name, 0), type)
        is_provided = first in TRANSFORMS and (dot or (first[0].isupper() and len(first) > 1))
        return (
            name if token["call"] or is_constant or is_provided else self._make_alias(name, table)
        )

    def _make_alias(self, name: str, table: TextTable) -> str:
        """Give a column's alias, or raise an error if there is no such column."""
        for heading in () if table.find(name) else table.frame.columns:
            if (
                name.lower() in re.split(r"\W+", heading.lower())
                and heading.lower() in self.text.lower()
            ):
                raise FsldepError(f"In the formula, write `{heading}` with those backticks.")
        table.cells(name)
        return self._aliases.setdefault(name, f"_column{len(self._aliases)}_")

    def covariates(self, rows: np.ndarray) -> pd.DataFrame:
        """Give the covariates in some rows, with only the categories that those rows have."""
        frame = pd.DataFrame(
            {n: c.iloc[rows].reset_index(drop=True) for n, c in self.columns.items()}
        )
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        for name in frame.select_dtypes(float):  # so that C(year) names 2020, and not 2020.0
            if name in self._grouped and (frame[name] % 1 == 0).all():
                frame[name] = frame[name].astype(int)
        return frame

    def check_size(self, covariates: pd.DataFrame) -> None:
        """Refuse a formula with too many columns for these uses, before they are computed."""
        for name, values in covariates.select_dtypes("category").items():
            groups = (
                f"{name!r} has labels such as {values.iloc[0]!r}, each of which is a group, so "
            )
            _check_coefficients(values.nunique(), groups)
        widths = {}
        for factor in {factor for term in self.formula for factor in term.factors}:
            alone = Formula(f"1 + {{{factor.expr}}}") if _ALIAS.search(factor.expr) else None
            widths[factor] = len(self._evaluate(alone, covariates).terms) - 1 if alone else 1
        _check_coefficients(
            sum(math.prod(widths[f] for f in term.factors) for term in self.formula)
        )

    def design(self, covariates: pd.DataFrame) -> DesignMatrix:
        """Compute the formula's columns for one word's uses, or say why they allow no test."""
        for name, values in covariates.items():
            if values.nunique() < 2:
                raise UntestableError(f"all its uses have the {name} {values.tolist()[0]!r}")
        design = self._evaluate(self.formula, covariates)
        if "Intercept" not in design.terms:
            raise FsldepError(
                f"The formula {self.text!r} has no intercept, so it would compare vectors with 0 "
                "and not with each other. Leave out its 0 or its -1."
            )
        _check_coefficients(len(design.terms))
        if not np.isfinite(design.matrix).all():
            raise UntestableError("the formula gives no finite number for some of its uses")
        return design

    def extend(self, design: DesignMatrix, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Compute a design's columns for other uses than its `own`.

        A row is NaN where that cannot be done: for a new group, or past the ends of a spline.
        """
        known = np.ones(len(others), bool)
        for name, values in own.items():
            if values.dtype == "category" or name in self._grouped:
                known &= others[name].isin(values.unique()).to_numpy()
            elif re.search(r"\b(bs|c[rsc])\(", self.text):
                known &= others[name].between(values.min(), values.max()).to_numpy()
        matrix = np.full((len(others), len(design.terms)), np.nan)
        if known.any():
            matrix[known] = self._evaluate(design.spec, others[known].reset_index(drop=True)).matrix
        return matrix

    def _evaluate(self, formula: Formula | ModelSpec, covariates: pd.DataFrame) -> DesignMatrix:
        data = covariates.rename(columns=self._aliases)
        functions = {
            "C": _make_groups,
            "factor": _make_groups,
            "relevel": _relevel,
            "sqrt": np.sqrt,
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                frame = formula.get_model_matrix(data, context=functions, na_action="ignore")
            matrix = np.asarray(frame, float)
        except Exception as error:
            if isinstance(error.__cause__, UntestableError):
                raise error.__cause__ from None
            raise self._make_error(error) from None
        sources = []
        for term, columns in frame.model_spec.term_indices.items():
            used = [name for name in self.columns if self._aliases[name] in str(term)]
            sources += [used] * len(columns)
        terms = [self._restore_names(str(column)) for column in frame.columns]
        return DesignMatrix(terms, matrix, sources, frame.model_spec)

    def _restore_names(self, text: str) -> str:
        """Put the columns' names in place of their aliases. Within a call, some need backticks."""
        names = {alias: name for name, alias in self._aliases.items()}

        def restore(alias: re.Match[str]) -> str:
            name, before = names.get(alias[0], alias[0]), text[: alias.start()]
            is_in_call = before.count("(") > before.count(")")
            return f"`{name}`" if is_in_call and f"`{name}`" in self.text else name

        return _ALIAS.sub(restore, text)

    def _make_error(self, error: Exception) -> FsldepError:
        cause = self._restore_names(str(error)).strip().partition("\n")[0][:200]
        remedy = "Write it as in a + b, a * b, C(a), log(a), scale(a), poly(a, 2) or I(a > 50)."
        if "|" in self.text:
            remedy = "It takes no random effects. Set cluster (--cluster) to that column."
        return FsldepError(f"The formula {self.text!r} is wrong ({cause}). {remedy}")


def _make_groups(values: pd.Series, *arguments: object, **settings: object) -> object:
    """Formulaic's C, which first counts the groups, since its memory grows with their square."""
    _check_coefficients(pd.Series(values).nunique())
    return C(values, *arguments, **settings)


def _relevel(values: pd.Series, ref: object) -> object:
    """R's way to choose the group with which the others are compared."""
    return _make_groups(getattr(values, "__wrapped__", values), contr.treatment(base=ref))


def _check_coefficients(count: int, cause: str = "") -> None:
    if count > MAX_COEFFICIENTS:
        raise UntestableError(
            f"{cause}the formula gives {count:,} coefficients or more, and the limit is "
            f"{MAX_COEFFICIENTS}"
        )
