"""Check settings by their types, and list their defaults.

A component's settings are the keyword arguments of its constructor, which for a dataclass are its
fields. Their types and defaults stand there and nowhere else. Hydra's configs take the defaults
from there, through `list_defaults`.
"""

import inspect
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, WrapValidator
from pydantic_core import ErrorDetails

from fsldep.errors import FsldepError

_make_adapter = cache(TypeAdapter)


def _expect(kind: type, wanted: str, **bounds: Any) -> WrapValidator:
    """Make a strict check, by which "1" is no number and true is not 1. NumPy's scalars pass.

    Args:
        kind: int, float or bool.
        wanted: The values that pass, in words for the error message.
        bounds: The limits, as `pydantic.Field` takes them.
    """
    strict: Any = Annotated[kind, Field(strict=True, **bounds)]

    def validate(value: object, handler: object) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        try:
            return _make_adapter(strict).validate_python(value)
        except ValidationError:
            raise ValueError(f"Set it to {wanted}") from None

    return WrapValidator(validate)


Count = Annotated[int, _expect(int, "a whole number, 1 or more", ge=1)]
Natural = Annotated[int, _expect(int, "a whole number, 0 or more", ge=0)]
Positive = Annotated[float, _expect(float, "a number, above 0", gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, _expect(float, "a number, 0 or more", ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, _expect(float, "a number from 0 to below 1", ge=0, lt=1)]
Probability = Annotated[float, _expect(float, "a number from 0 to 1", ge=0, le=1)]
Share = Annotated[float, _expect(float, "a number above 0, up to 1", gt=0, le=1)]
Flag = Annotated[bool, _expect(bool, "true or false")]
Auto = Literal["auto"]
Name = Annotated[str, BeforeValidator(str)]  # Hydra reads a folder called 2024 as a number


def check_value(key: str, value: object, kind: Any) -> Any:
    """Return the value as the given type, or raise an FsldepError that names the key.

    If the type is a dataclass, the value may be a dictionary of its fields.
    """
    try:
        return _make_adapter(kind).validate_python(value)
    except ValidationError as failure:
        raise FsldepError(_describe_error(key, failure.errors()[0])) from None


def _describe_error(key: str, error: ErrorDetails) -> str:
    """Put one of pydantic's errors in a line that names the setting and the remedy."""
    # For a union, pydantic adds the member that failed, as in "function-wrap[validate()]".
    parts = [str(part) for part in (key, *error["loc"])]
    name = ".".join(part for part in parts if part and "[" not in part)
    if error["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return f"{name} is not a setting. Check its spelling."
    if error["type"].startswith("missing"):
        return f"{name} is not set."
    remedy = error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].replace("'", "").replace(" or ", ", ")
        remedy = f"Choose from: {choices}"
    return f"{name} is {error['input']!r}. {remedy}."


@cache
def _list_parameters(component: type) -> dict[str, inspect.Parameter]:
    """List the named arguments of fsldep's constructors in a class and in its base classes."""
    parameters: dict[str, inspect.Parameter] = {}
    for base in reversed(component.__mro__):
        if base.__module__.startswith("fsldep.") and "__init__" in vars(base):
            parameters |= inspect.signature(base).parameters
    return {name: each for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}


def list_defaults(component: type) -> dict[str, Any]:
    """List a class's settings with their defaults. A nested dataclass becomes a dictionary."""
    defaults: dict[str, Any] = {}
    for name, parameter in _list_parameters(component).items():
        default = parameter.default
        if is_dataclass(default) and not isinstance(default, type):
            defaults[name] = asdict(default)
        elif default is not parameter.empty:
            defaults[name] = default
    return defaults


def check_arguments(prefix: str, component: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Check a constructor's arguments by their annotations, and return them as those types.

    The arguments that a user's subclass adds are returned as they are. `prefix` is the
    component's place in the config, such as "model", which an error message names.
    """
    checked = dict(arguments)
    for name, parameter in _list_parameters(component).items():
        if name in arguments:
            checked[name] = check_value(f"{prefix}.{name}", arguments[name], parameter.annotation)
    return checked


def read_fields(settings: Any) -> dict[str, Any]:
    """Return a dataclass's fields by name, without copying their values."""
    return {field.name: getattr(settings, field.name) for field in fields(settings)}


def merge_settings(defaults: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to nested dictionaries. The keys that are not changed stay, at any depth."""
    merged = dict(defaults)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            value = merge_settings(merged[key], value)
        merged[key] = value
    return merged


def flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested dictionaries into one with dotted keys. 1.0 becomes 1, so both print alike."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten_settings(value, f"{prefix}{key}.")
        elif isinstance(value, float) and value.is_integer():
            flat[f"{prefix}{key}"] = int(value)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def describe_change(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Say which is the first key that both have with different values, or return "" if none is."""
    for key, value in now.items():
        if before.get(key, value) != value:
            return f"{key} has changed from {before[key]} to {value}"
    return ""


def quote_override(key: str, value: object) -> str:
    """Write KEY=VALUE for a shell and for Hydra, with no more quotation marks than they need."""
    text = str(value)
    if re.fullmatch(r"[\w/.+-]+", text, re.ASCII):
        return f"{key}={text}"
    return shlex.quote(key + '="' + text.replace('"', '\\"').replace("${", "\\${") + '"')
