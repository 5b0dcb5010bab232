"""Every few-shot method by its name, with no Hydra."""

import logging
import pkgutil
from collections.abc import Collection
from typing import Any

from fsldep.errors import FsldepError, check_choice
from fsldep.fewshot.base import FewShotMethod
from fsldep.space import VectorSpace
from fsldep.space.fits import LOST, damaged, not_fitted, read_priorities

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
EARLIER = "_earlier"  # ends the name of a default whose own name went to a fit that it beat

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
    """The name of the space's default method: its fit of the highest priority, if it has any."""
    priorities = read_priorities(space.fits)
    names = [name for name in priorities if can_be_default(name) and priorities[name] != LOST]
    names.sort(key=lambda name: (-priorities[name], _PREFERRED.index(name.removesuffix(EARLIER))))
    return names[0] if names else "dep_additive"


def can_be_default(name: str) -> bool:
    """Only our own methods can, since a space must work where another's class is not imported."""
    return name.removesuffix(EARLIER) in _PREFERRED


def _kind(name: str) -> type[FewShotMethod] | None:
    """Ours are imported when they are wanted, as the learned ones need PyTorch. A stored file
    names a kind and never a module, so that opening it runs nobody's code."""
    if name in METHODS:
        return pkgutil.resolve_name(METHODS[name])
    return FewShotMethod.kinds.get(name)


def make_method(name: str) -> FewShotMethod:
    """With its default settings. `name` is a method's, or the dotted path of its class."""
    if "." in str(name):
        return _imported(name)()
    kind = _kind(check_choice("method", name, dict.fromkeys([*METHODS, *FewShotMethod.kinds])))
    assert kind is not None
    return kind()


def _imported(path: str) -> type[FewShotMethod]:
    try:
        kind = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise FsldepError(f"Cannot import {path} ({error}). Check PYTHONPATH.") from None
    if not (isinstance(kind, type) and issubclass(kind, FewShotMethod)):
        raise FsldepError(f"{path} is not a subclass of FewShotMethod.")
    return kind


def restore_method(space: VectorSpace, name: str) -> FewShotMethod:
    """A method that a space holds, with the settings that it was fitted with."""
    fitted = space.fits[name]
    kind: Any = _kind(str(fitted.method))
    if not getattr(kind, "learned", False):
        raise UnknownKindError(
            f"The space's {name} is of the kind {fitted.method!r}, which is not one of fsldep's "
            f"learned methods. Import its class first, or name it: `--method MODULE.CLASS`, or "
            f"`--config-dir FOLDER fewshot={name}`."
        )
    try:
        return kind(name=name, **fitted.settings)
    except (FsldepError, TypeError) as error:
        raise damaged(name, space.folder, error) from None


class UnknownKindError(FsldepError):
    """A space holds a method whose class has not been imported."""


def restore_methods(space: VectorSpace, skip: Collection[str] = ()) -> list[FewShotMethod]:
    methods = []
    for name in (name for name in space.fits if name not in skip):
        try:
            methods.append(restore_method(space, name))
        except UnknownKindError as error:
            log.warning("Skipping a method. %s", error)
    return methods


def find_method(name: str, space: VectorSpace) -> FewShotMethod:
    """One that is ready for this space."""
    if "." in str(name) and name not in space.fits and (kind := _imported(name)).learned:
        name = kind.kind
    if name in space.fits:
        return restore_method(space, name)
    if getattr(_kind(name), "learned", False):
        raise not_fitted(name, space.folder, has_corpus=bool(space.corpus))
    if "." not in str(name):
        check_choice("method", name, dict.fromkeys([*METHODS, *FewShotMethod.kinds, *space.fits]))
    return make_method(name)


def prepare_method(space: VectorSpace, method: str | FewShotMethod | None) -> FewShotMethod:
    """Give the method that a user chose by name or as an object, or else the space's default.

    A named method is made only once for a space, and a language model goes to any GPU.
    """
    if not isinstance(method, FewShotMethod):
        name = method or choose_default_method(space)
        if name not in space.method_cache:
            made = space.method_cache[name] = find_method(name, space)
            if made.language_model:
                from fsldep.fewshot.tensors import any_gpu  # only now, as it imports PyTorch

                made.to(any_gpu())
        return prepare_method(space, space.method_cache[name])
    method.check(space.parts, space.model)
    return method
