"""Every few-shot method by its name, with no Hydra."""

import logging
import pkgutil
from collections.abc import Collection
from importlib.resources import files
from typing import Any

from fsldep.core.settings import shipped
from fsldep.errors import FsldepError, one_of
from fsldep.fewshot.base import FewShotMethod
from fsldep.space import VectorSpace
from fsldep.space.fitted import LOST, damaged, not_fitted, read_priorities

log = logging.getLogger(__name__)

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


def best_method(space: VectorSpace) -> str:
    """The name of the space's default method: its fit of the highest priority, if it has any."""
    priorities = read_priorities(space.fitted)
    names = [name for name in priorities if can_be_default(name) and priorities[name] != LOST]
    names.sort(key=lambda name: (-priorities[name], _PREFERRED.index(name.removesuffix(EARLIER))))
    return names[0] if names else "dep_additive"


def can_be_default(name: str) -> bool:
    """Only our own methods can, since a space must work where another's class is not imported."""
    return name.removesuffix(EARLIER) in _PREFERRED


def method_names() -> list[str]:
    """Those in conf/fewshot."""
    options = (each.name for each in (files("fsldep.conf") / "fewshot").iterdir())
    return sorted(n.removesuffix(".yaml") for n in options if n[0] != "_" and n != "all.yaml")


def _kind(name: str) -> type[FewShotMethod] | None:
    """Ours are imported when they are wanted, as the learned ones need PyTorch. A stored file
    names a kind and never a module, so that opening it runs nobody's code."""
    if name in method_names():
        return pkgutil.resolve_name(shipped(f"fewshot/{name}")[name]["_target_"])
    return FewShotMethod.kinds.get(name)


def new_method(name: str) -> FewShotMethod:
    """With its default settings. `name` is a method's, or the dotted path of its class."""
    if "." in str(name):
        return _imported(name)()
    kind = _kind(one_of("method", name, dict.fromkeys([*method_names(), *FewShotMethod.kinds])))
    assert kind is not None
    return kind(**default_settings(name))


def default_settings(name: str) -> dict[str, Any]:
    """Those in conf/, for one of our methods."""
    node = shipped(f"fewshot/{name}")[name] if name in method_names() else {}
    return {key: value for key, value in node.items() if key != "_target_"}


def _imported(path: str) -> type[FewShotMethod]:
    try:
        kind = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise FsldepError(f"Cannot import {path} ({error}). Check PYTHONPATH.") from None
    if not (isinstance(kind, type) and issubclass(kind, FewShotMethod)):
        raise FsldepError(f"{path} is not a subclass of FewShotMethod.")
    return kind


def held_method(space: VectorSpace, name: str) -> FewShotMethod:
    """A method that a space holds, with the settings that it was fitted with."""
    fitted = space.fitted[name]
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


def held_methods(space: VectorSpace, skip: Collection[str] = ()) -> list[FewShotMethod]:
    methods = []
    for name in (name for name in space.fitted if name not in skip):
        try:
            methods.append(held_method(space, name))
        except UnknownKindError as error:
            log.warning("Skipping a method. %s", error)
    return methods


def method_named(name: str, space: VectorSpace) -> FewShotMethod:
    """One that is ready for this space."""
    if "." in str(name) and name not in space.fitted and (kind := _imported(name)).learned:
        name = kind.kind
    if name in space.fitted:
        return held_method(space, name)
    if getattr(_kind(name), "learned", False):
        raise not_fitted(name, space.folder, has_corpus=bool(space.corpus))
    if "." not in str(name):
        one_of(
            "method", name, dict.fromkeys([*method_names(), *FewShotMethod.kinds, *space.fitted])
        )
    return new_method(name)
