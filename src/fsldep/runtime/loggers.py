"""Where a run's messages go (Python's logging), and its curves (Lightning's loggers)."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from omegaconf import DictConfig

from fsldep.core.files import read_json, write_json
from fsldep.core.settings import Flag, check_value
from fsldep.errors import FsldepError
from fsldep.fewshot import FewShotMethod
from fsldep.runtime.config import build, to_plain
from fsldep.runtime.folder import RunFolder
from fsldep.runtime.settings import Names
from fsldep.space import VectorSpace, save

_WANDB_RUN = "wandb.json"  # in a run's folder, with the id under which it resumes
_MAX_TAG = 64  # characters, past which W&B refuses a tag


@contextmanager
def show_messages(folder: Path | None) -> Iterator[None]:
    """Print fsldep's messages in a call from Python, as Hydra does for a command.

    They are also kept in the folder's run.log, if a folder is given.
    """
    logger = logging.getLogger("fsldep")
    handlers: list[logging.Handler] = []
    if not logger.hasHandlers():  # or else the caller has set up logging
        handlers.append(logging.StreamHandler(sys.stdout))
    if folder:
        handlers.append(logging.FileHandler(folder / "run.log", encoding="utf-8", delay=True))
    level = logger.level
    logger.setLevel(level or logging.INFO)  # 0 means that the caller has set none
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.setLevel(level)
        for handler in handlers:
            logger.removeHandler(handler)
            handler.close()


@contextmanager
def open_loggers(
    run: RunFolder, config: DictConfig, model: str, methods: Sequence[FewShotMethod] = ()
) -> Iterator[list[Logger]]:
    """Yield a list with the config's logger, if any, and tell that whether the run succeeded.

    W&B's run is named and tagged after the `model` and the `methods`.
    """
    if not config.logger:
        yield []
        return
    logger = _make_logger(to_plain(config.logger), run, [model, *(each.name for each in methods)])
    if isinstance(logger, WandbLogger):
        _start_wandb(logger, run.path)
    failed = True
    try:
        logger.log_hyperparams(to_plain(config))
        yield [logger]
        failed = False
    finally:
        logger.finalize("failed" if failed else "success")
        if isinstance(logger, WandbLogger):  # or a sweep's next job would join this W&B run
            logger.experiment.finish(int(failed))


def _make_logger(node: dict[str, Any], run: RunFolder, tags: list[str]) -> Logger:
    """Build the config's logger. A resumed run goes on in its W&B run, or in a new CSV file."""
    options: dict[str, Any] = {"save_dir": str(run.path)}
    kind = node["_target_"].rpartition(".")[2]
    check_value("logger.log_space", node.pop("log_space", False), Flag)  # ours, not the logger's
    if kind == WandbLogger.__name__:
        own_tags = check_value("logger.tags", node.get("tags") or [], Names)
        options["tags"] = [*dict.fromkeys([*own_tags, *(tag[:_MAX_TAG] for tag in tags)])]
        options["name"] = str(node.get("name") or f"{tags[0]} ({run.path.absolute().name})")
        options["job_type"] = node.get("job_type") or run.command
        if run.resume and (run.path / _WANDB_RUN).exists():
            options["id"] = read_json(run.path / _WANDB_RUN)["id"]
    if run.resume and kind == CSVLogger.__name__ and node.get("version") == "":
        # With no version, Lightning writes straight into this folder, and deletes earlier curves.
        logs = run.path / node["name"]
        earlier = [*logs.glob("metrics.csv"), *logs.glob("resumed_*")]
        if earlier:
            options["version"] = f"resumed_{len(earlier)}"
    return build(node, **options)


def _start_wandb(logger: WandbLogger, folder: Path) -> None:
    """Start the W&B run now, so that a missing login shows early, and note its id."""
    import wandb

    try:
        run_id = logger.experiment.id  # the first use of `experiment` starts the run
    except wandb.Error as error:
        raise FsldepError(
            f"W&B could not start a run ({str(error).splitlines()[0]}). Run `wandb login`, or set "
            "logger.offline=true."
        ) from error
    write_json(folder / _WANDB_RUN, {"id": run_id})


def log_space(logger: WandbLogger, space: VectorSpace) -> None:
    """Give W&B the space and its fits as an artifact, whose folder `fsldep.load` can open."""
    import wandb

    run = logger.experiment
    about = {"model": space.model, "words": len(space.words), "dim": space.vectors.shape[1]}
    artifact = wandb.Artifact(f"space-{run.id}", type="space", metadata=about)
    with TemporaryDirectory() as scratch:  # W&B copies the files as they are added
        save(space, Path(scratch, "space"))
        artifact.add_dir(str(Path(scratch, "space")))
    run.log_artifact(artifact)


def quieten_lightning() -> None:
    """Hide those of Lightning's messages and warnings that a user of fsldep cannot act on."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    for tools in ("callbacks", "profilers"):  # which speak only when the user asks them to
        logging.getLogger(f"lightning.pytorch.{tools}").setLevel(logging.INFO)
    # A batch takes milliseconds to read, so the advice to add loader processes does not apply.
    warnings.filterwarnings("ignore", ".*does not have many workers")
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning uses a deprecated PyTorch class
    warnings.filterwarnings("ignore", ".*directory .* exists and is not empty")  # as on resuming
    warnings.filterwarnings("ignore", ".*smaller than the logging interval")  # we log the last step
