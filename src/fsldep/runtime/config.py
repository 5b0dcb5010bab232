"""Read a Hydra config, and build objects from it."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fsldep.core.settings import check_value
from fsldep.errors import FsldepError
from fsldep.migrations import upgrade_target

T = TypeVar("T")
CONFIG_ERRORS = HydraException, OmegaConfBaseException, YAMLError


def describe_config_error(error: Exception) -> str:
    """Put an error of Hydra, OmegaConf or YAML into one line."""
    text = " ".join(str(error).partition("Config search path")[0].split())
    if isinstance(error, YAMLError):
        return f"A config is cut or is not YAML: {text}"
    if isinstance(error.__cause__, OmegaConfBaseException):
        text += f" {describe_config_error(error.__cause__)}"
    return text


def to_plain(node: object) -> Any:
    """Resolve a config's interpolations, and return it as dictionaries and lists."""
    return OmegaConf.to_container(node, resolve=True)


def read_settings(config: DictConfig, kind: type[T], key: str = "") -> T:
    """Check a config, or its part under `key`, and return it as a dataclass of settings."""
    return check_value(key, to_plain(config[key] if key else config), kind)


def require_path(value: object, key: str, placeholder: str) -> Path:
    """Return a setting as a path, or tell the user to add `key=placeholder` if it is not set."""
    if value in (None, ""):
        raise FsldepError(f"{key} is not set. Add {key}={placeholder}.")
    return Path(str(value)).expanduser()


def extend_import_path(config_folders: Iterable[Path]) -> None:
    """Let a `_target_` name a module in or beside a user's config folder, or in the current one.

    These come last on the path, so they hide no installed package.
    """
    for folder in config_folders:
        for place in map(str, (folder, folder.parent, Path.cwd())):
            if place not in sys.path:
                sys.path.append(place)


def build(node: DictConfig | dict[str, Any], kind: type = object, /, **more: Any) -> Any:
    """Call a node's `_target_` with its settings and any `more`. The result must be a `kind`."""
    target = str(node.get("_target_"))
    moved = {} if upgrade_target(target) == target else {"_target_": upgrade_target(target)}
    try:
        made = instantiate(node, _convert_="all", _partial_=True, **moved)(**more)
    except (InstantiationException, TypeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, FsldepError):
            raise cause from None
        if "Error locating target" in str(error):
            raise FsldepError(
                f"{str(error).partition(', set env')[0]} ({cause}). Check the name, and put its "
                "module in or beside the folder of --config-dir."
            ) from error
        if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(cause)):
            raise FsldepError(
                f"{unknown[1]} is not a setting of {target}. Check its spelling."
            ) from error
        name = target.rpartition(".")[2]
        raise FsldepError(f"The settings for {name} are wrong: {cause}") from error
    if not isinstance(made, kind):
        raise FsldepError(f"{target} must be a subclass of {kind.__module__}.{kind.__name__}.")
    return made


def list_chosen(group: DictConfig) -> dict[str, DictConfig]:
    """List the chosen options of a group such as `fewshot`, by name.

    An experiment may hold settings for options that were not chosen, and those have no target.
    """
    if "_target_" in group:
        raise FsldepError(
            f"The YAML for {group._target_} must put its settings under its name, as `mine:` does."
        )
    nodes = {str(name): node for name, node in group.items() if OmegaConf.is_dict(node)}
    return {name: node for name, node in nodes.items() if "_target_" in node}


@contextmanager
def compose_config(
    app: str,
    overrides: Sequence[str],
    config_dir: str | PathLike[str] | None,
    corpus: str | PathLike[str] | None = None,
    **groups: object,
) -> Iterator[DictConfig]:
    """Compose a command's config for a call from Python, and raise Hydra's errors as ours.

    Args:
        app: The name of the command's YAML file, such as "train".
        overrides: As on the command line.
        config_dir: A folder of the user's own configs.
        corpus: A file or a folder for data.path.
        groups: A choice for each config group: a name, a list of names, None for the default, or
            objects that the caller has made and will use in its place.
    """
    overrides = [overrides] if isinstance(overrides, str) else list(overrides)
    chosen = [] if corpus is None else ["data=files"]
    for group, choice in groups.items():
        if isinstance(choice, str):
            chosen.append(f"{group}={choice}")
        elif isinstance(choice, Sequence) and all(isinstance(each, str) for each in choice):
            chosen.append(f"{group}=[{','.join(choice)}]")
        elif choice is not None and any(each.lstrip("+~").startswith(group) for each in overrides):
            raise FsldepError(f"Overrides cannot change a {group} that you have made yourself.")
    if config_dir is not None:
        if not (folder := Path(config_dir).expanduser().absolute()).is_dir():
            raise FsldepError(f"config_dir is {folder}, which is not a folder.")
        extend_import_path([folder])
        quoted = str(folder).replace("'", "\\'")
        chosen.append(f"hydra.searchpath=['file://{quoted}']")
    callers_hydra = GlobalHydra.instance().hydra  # if the caller is a Hydra app itself
    GlobalHydra.instance().hydra = None
    try:
        with initialize_config_module("fsldep.conf", version_base="1.3"):
            config = compose(app, [*chosen, *overrides], return_hydra_config=True)
        OmegaConf.set_struct(config, False)
        if config.pop("hydra").mode:
            raise FsldepError("A sweep runs from the command line. In Python, call this in a loop.")
        if corpus is not None:
            config.data.path = escape_path(corpus)
        yield config
    except CONFIG_ERRORS as error:
        raise FsldepError(describe_config_error(error)) from None
    finally:
        GlobalHydra.instance().hydra = callers_hydra


def escape_path(path: object) -> str:
    """Write a path so that OmegaConf finds no interpolation in it."""
    return str(path).replace("${", "\\${")
