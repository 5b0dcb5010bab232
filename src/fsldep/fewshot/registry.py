"""Find a few-shot method by its name, and choose a space's default method."""

import logging
import pkgutil
from collections.abc import Collection
from typing import Any

from fsldep.core.settings import Name, check_value
from fsldep.errors import FsldepError, check_choice
from fsldep.fewshot.base import FewShotMethod
from fsldep.space import VectorSpace
from fsldep.space.fits import (
    EARLIER,
    LOST,
    make_damaged_fit_error,
    make_not_fitted_error,
    read_priorities,
)

log = logging.getLogger(__name__)

# Our methods' classes. Each is imported when it is wanted, since most of them need PyTorch.
METHODS = {
    "additive": "fsldep.fewshot.Additive",
    "dep_additive": "fsldep.fewshot.DependencyAdditive",
    "dm_additive": "fsldep.fewshot.MatrixAdditive",
    "alacarte": "fsldep.fewshot.learned.ALaCarte",
    "neural_alacarte": "fsldep.fewshot.learned.NeuralALaCarte",
    "form_context": "fsldep.fewshot.learned.FormContext",
    "dep_alacarte": "fsldep.fewshot.learned.DependencyALaCarte",
    "dep_alacarte_no_parse": "fsldep.fewshot.learned.NoParseALaCarte",
    "dep_alacarte_spelling": "fsldep.fewshot.learned.SpellingALaCarte",
    "substitutes": "fsldep.fewshot.language.Substitutes",
    "dep_alacarte_lm": "fsldep.fewshot.language.LanguageALaCarte",
}

# The methods that can be a default. The best come first, by the development splits
# (docs/results.md), and that decides between fits of equal priority.
_PREFERRED = (
    "dep_alacarte_spelling",
    "dep_alacarte_lm",
    "form_context",
    "dep_alacarte",
    "dep_alacarte_no_parse",
    "neural_alacarte",
    "alacarte",
)


def choose_default_method(space: VectorSpace) -> str:
    """Name the space's fit of the highest priority, or dep_additive if it has no usable fit."""
    priorities = read_priorities(space.fits)
    names = [name for name in priorities if can_be_default(name) and priorities[name] != LOST]
    names.sort(key=lambda name: (-priorities[name], _PREFERRED.index(name.removesuffix(EARLIER))))
    return names[0] if names else "dep_additive"


def can_be_default(name: str) -> bool:
    """Whether a fit is of our own methods. A user's class may be missing where a space is used."""
    return name.removesuffix(EARLIER) in _PREFERRED


def _find_class(kind: str) -> type[FewShotMethod] | None:
    """Find the class of one of our methods, or of a user's that has been imported.

    A stored fit names a kind and never a module, so that opening it runs nobody's code.
    """
    if kind in METHODS:
        return pkgutil.resolve_name(METHODS[kind])
    return FewShotMethod.kinds.get(kind)


def _is_class_path(name: str) -> bool:
    return "." in str(name)


def make_method(name: str) -> FewShotMethod:
    """Make a method with its default settings, from its name or the dotted path of its class."""
    if _is_class_path(name):
        return _import_class(name)()
    check_choice("method", name, dict.fromkeys([*METHODS, *FewShotMethod.kinds]))
    method_class = _find_class(name)
    assert method_class is not None
    return method_class()


def _import_class(path: str) -> type[FewShotMethod]:
    try:
        kind = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise FsldepError(f"Cannot import {path} ({error}). Check PYTHONPATH.") from None
    if not (isinstance(kind, type) and issubclass(kind, FewShotMethod)):
        raise FsldepError(f"{path} is not a subclass of FewShotMethod.")
    return kind


def restore_method(space: VectorSpace, name: str) -> FewShotMethod:
    """Make the method of one of a space's fits, with the settings that it was fitted with."""
    fitted = space.fits[name]
    kind: Any = _find_class(str(fitted.method))
    if not getattr(kind, "learned", False):
        raise UnknownKindError(
            f"The space's {name} is of the kind {fitted.method!r}, which is not one of fsldep's "
            f"learned methods. Import its class first, or name it: `--method MODULE.CLASS`, or "
            f"`--config-dir FOLDER fewshot={name}`."
        )
    try:
        return kind(name=name, **fitted.settings)
    except (FsldepError, TypeError) as error:
        raise make_damaged_fit_error(name, space.folder, error) from None


class UnknownKindError(FsldepError):
    """A space holds a method whose class has not been imported."""


def restore_methods(space: VectorSpace, skip: Collection[str] = ()) -> list[FewShotMethod]:
    """Make the methods of all a space's fits. Those of an unknown kind get a warning instead."""
    methods = []
    for name in space.fits:
        if name in skip:
            continue
        try:
            methods.append(restore_method(space, name))
        except UnknownKindError as error:
            log.warning("Skipping a method. %s", error)
    return methods


def find_method(name: str, space: VectorSpace) -> FewShotMethod:
    """Make the named method for a space: from its stored fit, or else with default settings."""
    if _is_class_path(name) and name not in space.fits:
        method_class = _import_class(name)
        if not method_class.learned:
            return method_class()
        name = method_class.kind
    if name in space.fits:
        return restore_method(space, name)
    if getattr(_find_class(name), "learned", False):
        raise make_not_fitted_error(name, space.folder, has_corpus=bool(space.corpus))
    check_choice("method", name, dict.fromkeys([*METHODS, *FewShotMethod.kinds, *space.fits]))
    return make_method(name)


def prepare_method(
    space: VectorSpace, method: str | FewShotMethod | None, model: str | None = None
) -> FewShotMethod:
    """Give the method that a user chose by name or as an object, or else the space's default.

    A named method is made only once for a space, and a language model goes to any GPU. `model`
    names the language model. Given alone, it chooses the method `substitutes`.
    """
    model = check_value("model", model, Name | None)
    if not isinstance(method, FewShotMethod):
        name = method or ("substitutes" if model else choose_default_method(space))
        if (name, model) not in space.method_cache:
            space.method_cache[name, model] = _make_for_inference(name, space, model)
        method = space.method_cache[name, model]
    elif model:
        raise FsldepError("Give the language model to your method itself, as its `model`.")
    method.check(space.parts, space.model)
    return method


def _make_for_inference(name: str, space: VectorSpace, model: str | None) -> FewShotMethod:
    method: Any = find_method(name, space)
    if model and model != (own := getattr(method, "model", None)):
        if method.learned and own:
            raise FsldepError(f"This {name} was fitted with {own}, and works with no other model.")
        if not (method.language_model and own):
            raise FsldepError(
                f"{name} takes no language model. Leave out the model, or choose substitutes."
            )
        method = type(method)(model=model)
    if method.language_model:
        from fsldep.fewshot.tensors import find_usable_device  # which imports PyTorch

        method.to(find_usable_device())
    return method
