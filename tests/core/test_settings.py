"""Settings are checked by their types, and their defaults stand only in their classes."""

import inspect
import pkgutil
from dataclasses import asdict, dataclass, is_dataclass

import numpy as np
import pytest
from conftest import MODELS, config, options
from omegaconf import OmegaConf
from pydantic import ConfigDict

from fsldep import FsldepError
from fsldep.core.settings import (
    Count,
    Flag,
    Fraction,
    Name,
    Positive,
    check_arguments,
    check_value,
    describe_change,
    flatten_settings,
    list_defaults,
    merge_settings,
)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    __module__ = "fsldep.example"  # only fsldep's own constructors are read
    __pydantic_config__ = ConfigDict(extra="forbid")

    epochs: Count = 2
    rate: Positive = 0.1


class Base:
    __module__ = "fsldep.example"

    def __init__(self, data=None, *, dim: Count = 100, window: Count | None = 5, name: Name): ...


class Derived(Base):
    __module__ = "fsldep.example"

    def __init__(self, *, dim: Count = 300, fit: Schedule = Schedule(epochs=7), **others): ...


class UsersOwn(Derived):
    def __init__(self, *, colour: Count = 1, **others): ...


def test_defaults_come_through_base_classes_and_a_subclass_overrides_them():
    assert list_defaults(Base) == {"dim": 100, "window": 5}
    assert list_defaults(Derived) == {"dim": 300, "window": 5, "fit": {"epochs": 7, "rate": 0.1}}
    assert list_defaults(UsersOwn) == list_defaults(Derived)


def test_arguments_are_checked_through_base_classes_and_a_users_own_pass():
    given = {"window": None, "name": 2024, "fit": {"epochs": 3}, "colour": "red"}
    checked = check_arguments("model", UsersOwn, given)
    assert checked == {"window": None, "name": "2024", "fit": Schedule(epochs=3), "colour": "red"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dim": 0}, "model.dim is 0. Set it to a whole number, 1 or more."),
        ({"window": "5"}, "model.window is '5'. Set it to a whole number, 1 or more."),
        ({"fit": {"rate": -1}}, "model.fit.rate is -1. Set it to a number, above 0."),
        ({"fit": {"epoch": 1}}, "model.fit.epoch is not a setting. Check its spelling."),
    ],
)
def test_an_error_names_the_setting_and_the_remedy(arguments, message):
    with pytest.raises(FsldepError) as error:
        check_arguments("model", Derived, arguments)
    assert str(error.value) == message


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Count, True),
        (Count, 1.5),
        (Count, None),
        (Count, np.float64(2)),
        (Count, np.True_),
        (Positive, "1e-3"),
        (Positive, float("nan")),
        (Positive, float("inf")),
        (Fraction, 1),
        (Flag, 1),
        (Flag, "yes"),
    ],
)
def test_a_wrong_type_or_value_is_refused(kind, value):
    with pytest.raises(FsldepError, match=r"^key is .*\. Set it to"):
        check_value("key", value, kind)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [(Count, np.int32(3), 3), (Positive, np.float32(0.5), 0.5), (Flag, np.True_, True)],
)
def test_numpys_scalars_become_pythons(kind, value, expected):
    checked = check_value("key", value, kind)
    assert (checked, type(checked)) == (expected, type(expected))


def test_nested_settings_are_merged_flattened_and_compared():
    before = {"dim": 1.0, "fit": {"epochs": 2, "rate": 0.1}}
    now = merge_settings(before, {"fit": {"epochs": 3}, "new": 1})
    before, now = flatten_settings(before), flatten_settings(now)
    assert repr(now) == repr({"dim": 1, "fit.epochs": 3, "fit.rate": 0.1, "new": 1})
    assert describe_change(before, now) == "fit.epochs has changed from 2 to 3"
    assert describe_change(now, now | {"newer": 1}) == ""


def find_default(component, name):
    """Find a setting's default in the nearest signature that has it, without `list_defaults`."""
    for base in component.__mro__:
        if parameter := inspect.signature(base.__init__).parameters.get(name):
            default = parameter.default
            return asdict(default) if is_dataclass(default) else default
    raise AssertionError(f"{component.__name__} has no setting {name}")


@pytest.mark.parametrize(
    ("group", "option"),
    [*(("model", name) for name in MODELS), *(("fewshot", name) for name in options("fewshot"))],
)
def test_hydra_composes_the_defaults_in_the_signatures(group, option):
    node = OmegaConf.to_container(config(f"{group}={option}")[group], resolve=True)
    nodes = [node] if group == "model" else [x for x in node.values() if isinstance(x, dict)]
    assert nodes
    for settings in nodes:
        component = pkgutil.resolve_name(settings.pop("_target_"))
        assert settings.keys() >= list_defaults(component).keys() - {"name"}
        defaults = {name: find_default(component, name) for name in settings}
        assert settings == OmegaConf.to_container(OmegaConf.create(defaults))
