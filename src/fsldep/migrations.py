"""All that the files of earlier releases need, so that other code knows only today's formats.

"The first release" is commit d3dee66, and "the second release" is commit e04b510.
"""

import json
import logging
import re
import shutil
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fsldep.core.files import read_arrays, read_json
from fsldep.core.locations import cache_key
from fsldep.core.settings import flatten_settings, merge_settings
from fsldep.core.vocabulary import WORD_RULES, WordRules, normalise_without_folding
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

# Configs

# Modules whose classes a run may name, and where those are today.
_MOVED = {
    "fsldep.learned.": "fsldep.fewshot.learned.",
    "fsldep.models.joint.": "fsldep.models.skipgram.",
    "fsldep.models.depskipgram.": "fsldep.models.skipgram.",
    "fsldep.fewshot.dep_additive.": "fsldep.fewshot.additive.",
    "fsldep.fewshot.dm_additive.": "fsldep.fewshot.additive.",
}


def upgrade_target(target: str) -> str:
    """Give today's path for a `_target_`."""
    for old, new in _MOVED.items():
        if target.startswith(old):
            return new + target.removeprefix(old)
    return target


def upgrade_targets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Upgrade every `_target_` in some settings, whether those are nested or flat."""
    upgraded = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping):
            upgraded[key] = upgrade_targets(value)
        elif key.endswith("_target_") and isinstance(value, str):
            upgraded[key] = upgrade_target(value)
    return upgraded


# Runs with no manifest

_BESIDE_CONFIG = ".fsldep", ".lock", "run.log", "checkpoints", "metrics.json", "space", "parser"
_DISTIL_IDENTITY, _EVALUATE_IDENTITY = "treebank/.source.json", "identity.json"
# The first of these paths that a run has tells which command wrote it.
_COMMANDS = {
    "checkpoints": "train",
    "space": "train",
    _DISTIL_IDENTITY: "distil",
    "parser": "train-parser",
    _EVALUATE_IDENTITY: "evaluate",
    "metrics.json": "evaluate",
}


def is_run_without_manifest(folder: Path) -> bool:
    """Whether the folder holds a run or a sweep of the first two releases, which had no run.json.

    A copy of a run's config.yaml is not enough to make a folder one.
    """
    config = folder / "config.yaml"
    if config.is_file():
        return _is_our_config(config) and any((folder / name).exists() for name in _BESIDE_CONFIG)
    sweep = folder / "multirun.yaml"
    return (
        (sweep.is_file() and b"fsldep." in sweep.read_bytes())
        or (folder / "bootstrap.safetensors").is_file()
        or (folder / _DISTIL_IDENTITY).is_file()
        or _is_our_checkpoint(folder / "checkpoints" / "last.ckpt")
    )


def _is_our_config(path: Path) -> bool:
    """Whether a YAML file begins as ours did, or else has `resume` and names one of our classes."""
    text = path.read_bytes()
    if re.match(rb"(out: .*\s+)?resume: (true|false)", text):
        return True
    return b"\nresume: " in text and b"fsldep." in text


def _is_our_checkpoint(path: Path) -> bool:
    """Search a checkpoint's pickle, without loading it, for our entry or our weights' names."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith("data.pkl")]
            pickled = b"".join(archive.read(name) for name in names)
    except (OSError, zipfile.BadZipFile):
        return False
    return b"fsldep" in pickled or b"tables.targets.weight" in pickled


def infer_manifest(folder: Path) -> dict[str, Any]:
    """Work out the `command` and the `identity` of a run that has no manifest.

    The command is None if no run has left any work in the folder. A training run's identity is
    empty, since its checkpoint has it, and so is a parser's, which was not recorded.
    """
    command = next((name for path, name in _COMMANDS.items() if (folder / path).exists()), None)
    identity = {}
    if command == "distil":
        identity = _read_identity(folder / _DISTIL_IDENTITY)
    elif command == "evaluate" and (folder / _EVALUATE_IDENTITY).exists():
        identity = _read_identity(folder / _EVALUATE_IDENTITY)
    elif command == "evaluate" and (folder / "bootstrap.safetensors").exists():
        identity = _read_identity_of_scores(folder / "bootstrap.safetensors")
    return {"command": command, "identity": identity}


def _read_identity(path: Path) -> dict[str, Any]:
    try:
        return flatten_settings(read_json(path))
    except (ValueError, AttributeError) as error:
        raise FsldepError(f"{path} is damaged ({error}). Delete it.") from None


def _read_identity_of_scores(path: Path) -> dict[str, Any]:
    """Tell what the first release's `evaluate` scored, which only its record of scores says."""
    try:
        about = json.loads(read_arrays(path)[1]["about"])
        methods = {name: method["settings"] for name, method in about["methods"].items()}
        groups = {name: about["settings"].get(name, {}) for name in ("evaluation", "benchmark")}
        identity = {"the space": about["space"], "fewshot": sorted(methods)}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FsldepError(f"{path} is damaged ({error}). Choose another out.") from None
    return identity | flatten_settings(groups | {"fewshot": methods})


# Checkpoints

# The models' first revision lacked these settings, and did what these values do.
FIRST_KERNEL_MODEL: dict[str, Any] = {"whitening": None}
FIRST_MATRIX_MODEL = FIRST_KERNEL_MODEL | {"window": None, "fold_prepositions": False}


def upgrade_checkpoint_entry(
    entry: Mapping[str, Any], checkpoint: Mapping[str, Any]
) -> dict[str, Any]:
    """Fill in what fsldep's entry in a Lightning checkpoint lacks.

    A checkpoint with no entry was written at the end of an epoch, or has only the weights. A run
    whose identity does not say that it folded its words goes on with the first release's
    vocabulary.
    """
    defaults = {
        "epochs": checkpoint["epoch"] + 1,
        "batches": 0,
        "reading": {},
        "stopped_early": False,
        "revision": 2 if "whitening" in checkpoint.get("hyper_parameters", {}) else 1,
        "identity": {"folded words": False},
    }
    return merge_settings(defaults, entry)


def choose_word_rules(identity: Mapping[str, Any]) -> WordRules:
    """Give the rules that made the vocabulary of the run with this identity."""
    if identity.get("folded words", True):
        return WORD_RULES
    return WordRules(normalise_without_folding, can_hold_out=str.isalpha, can_exclude=False)


def upgrade_loader_state(state: Mapping[str, int]) -> dict[str, int]:
    """Add the epoch, which the second release left out of a fit's checkpoint."""
    return {"epochs": 0, **state}


def may_hold_out_words(identity: Mapping[str, Any]) -> bool:
    """Whether the fit that wrote a checkpoint with this identity can hold out its corpus's words.

    The second release's fits held out none, so they may have learned from any that were chosen now.
    """
    return "the reserved words" in identity


# Records of scores


def upgrade_record_settings(
    settings: Mapping[str, Any],
    folder: Path,
    describe_training: Callable[[dict[str, Any]], dict[str, Any]],
) -> dict[str, Any]:
    """Add what an earlier release left out of a record's settings, so that a report can pool it.

    Args:
        settings: As the record has them.
        folder: The run's folder, whose config.yaml has the rest.
        describe_training: Gives the settings that a record has today for a training run's config.
    """
    import yaml  # here, since whatever reads a corpus imports this module

    upgraded, path = dict(settings), folder / "config.yaml"
    if "callbacks" not in settings and path.exists():  # as in all records of the first release
        config = yaml.safe_load(path.read_text(encoding="utf-8"))
        if "space" not in config:
            upgraded = merge_settings(upgraded, describe_training(config))
        elif config["data"].get("parser"):
            upgraded["benchmark_parser"] = config["data"]["parser"]
    if "data" in upgraded:  # these two were left out where they had their usual values
        min_words = 8 if upgraded["data"]["builtin"] else 1
        usual = {"data": {"min_words": min_words}, "trainer": {"devices": 1}}
        upgraded = merge_settings(usual, upgraded)
    target = upgrade_target(upgraded.get("model", {}).get("_target_", ""))
    if target.startswith("fsldep.models."):
        is_matrix = target.endswith(".DependencyMatrix")
        implied = FIRST_MATRIX_MODEL if is_matrix else FIRST_KERNEL_MODEL
        upgraded["model"] = implied | upgraded["model"]
    return upgraded


# Settings, at the values that the first release had without naming them.
_ADDED_LATER = [
    ("pretrained.keep", False),
    ("fit.min_steps", 0),
    ("fit.pool_words", 0),
    ("fit.pool_share", 0.3),
    ("fit.renaming", 0),
    ("wary", False),
    ("anchor", 0),
    ("near_rivals", 0),
    ("endings", False),
    ("whiten_sum", False),
]


def drop_later_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the flat settings in which a run is like one of the first release's."""
    return {key: value for key, value in settings.items() if (key, value) not in _ADDED_LATER}


# Reports


def list_unlisted_report(folder: Path) -> set[str]:
    """Name the files of a report of the first two releases, which kept no list of them."""
    page = folder / "report.md"
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    if not re.match("# Report\n\n.*: means over seeds", text):
        return set()
    plots = [name for name in ("crw.png", "dn_ranks.png", "beside_paper.png") if name in text]
    return {page.name, *plots}


# Converted vectors in the cache, to which no pointer file leads


def find_earlier_copy(unclaimed: list[Path], stamp_key: list[object]) -> Path | None:
    """Find an earlier release's copy of a vector file, which was named by the file's stamp.

    Args:
        unclaimed: The copies in the cache to which no pointer file leads.
        stamp_key: The file's stamp, and the settings of its conversion.
    """
    by_name = {path.name: path for path in unclaimed}
    first = by_name.get(cache_key(stamp_key))
    if first and _has_fits(first):  # whose weights go with the counts that it estimated
        log.info(
            "Using an earlier release's copy, for its fits. A new one would have better counts, "
            "so delete %s once you can do without them.",
            first,
        )
        return first
    return by_name.get(cache_key([*stamp_key, "counts 2"]))


def point_out_earlier_order(copy: Path | None, stamp_key: list[object], language: str) -> None:
    """Say so if a pipeline's copy has an earlier release's order of rows, which English still has.

    Such a copy stays in use, since fits and unfinished runs know the vectors in that order.
    """
    if language != "en" and copy and copy.name == cache_key([*stamp_key, "counts 2"]):
        log.warning(
            "This is an earlier release's copy of the vectors, which gets no ready fit and has "
            "poorer counts. Delete %s unless a fit or an unfinished run of yours needs it.",
            copy,
        )


def take_over_earlier_fits(copy: Path, unclaimed: list[Path]) -> None:
    """Give a copy with no fits those of an earlier release's copy of the same vectors.

    That one is not found by its name if the vector file was touched after it was made.
    """
    twins = [path for path in unclaimed if _has_fits(path) and _have_same_manifest(path, copy)]
    if twins and not _has_fits(copy):
        fits = [path / "methods" for path in twins]
        newest = max(fits, key=lambda path: path.stat().st_mtime_ns)
        log.info("Taking over the fits in %s, which are for the same vectors.", newest)
        shutil.copytree(newest, copy / "methods", dirs_exist_ok=True)


def _has_fits(space: Path) -> bool:
    return any(space.glob("methods/[!.]*.safetensors"))


def _have_same_manifest(first: Path, second: Path) -> bool:
    """Whether two folders hold the same space. A manifest has the checksums of its files."""
    try:
        return bool(read_json(first / "space.json") == read_json(second / "space.json"))
    except (OSError, ValueError):
        return False
