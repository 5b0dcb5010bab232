"""The commands `prepare`, `train` and `evaluate`, for a script or a notebook."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from fsldep.api.space import AnyPath, Space, load
from fsldep.core.files import read_json
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.fewshot import FewShotMethod
from fsldep.models import EmbeddingModel
from fsldep.runtime import training
from fsldep.runtime.config import compose_config, escape_path, read_settings
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.evaluation import Evaluation
from fsldep.runtime.folder import folder_named, make_folder
from fsldep.runtime.loggers import run_log
from fsldep.runtime.ranks import Ranks
from fsldep.space import VectorSpace

Methods = str | FewShotMethod | Sequence[str] | Sequence[FewShotMethod]


def prepare(corpus: AnyPath | None = None, *, overrides: Sequence[str] = ()) -> TrainingCorpus:
    """Parse a corpus, or find it in the cache, for a `TripleDataModule` or for `Space.fit`.

    Args:
        corpus: A file or a folder. Without it, `overrides` may choose one, as "data=wiki38m" does.
        overrides: As on the command line, such as "data.min_count=2".
    """
    with compose_config("train", overrides, None, corpus) as config, run_log(None):
        plan = CorpusPlan(read_settings(config, DataSettings, "data"))
        return plan.for_training(plan.store())


def train(
    corpus: AnyPath | None = None,
    *,
    model: str | EmbeddingModel | None = None,
    fewshot: Methods | None = None,
    out: AnyPath | None = None,
    overrides: Sequence[str] = (),
    config_dir: AnyPath | None = None,
) -> Space | None:
    """Train a space, score it and save it, as `python train.py` does.

    Args:
        corpus: A file or a folder. Without it, `overrides` may choose one, as "data=wiki38m" does.
        model: A name, such as "skipgram", or a model that you have made.
        fewshot: The methods to score: a name or a method that you have made, or a list of either.
        out: The run's folder. The default is outputs/DATE/TIME.
        overrides: As on the command line, such as "model.dim=300".
        config_dir: A folder of your own configs, as for `--config-dir`.

    Returns:
        The space. Under torchrun or srun, only the first rank gets it.
    """
    with compose_config(
        "train", overrides, config_dir, corpus, model=model, fewshot=fewshot
    ) as config:
        given: dict[str, Any] = {"methods": _methods(config, fewshot)}
        if model is not None and not isinstance(model, str):
            config.model, given["model"] = _described(model, getattr(model, "hparams", {})), model
        with run_log(folder := _folder(config, out)):
            training.train(config, folder, **given)
    return None if Ranks.detect().rank else load(folder)


def evaluate(
    space: AnyPath | VectorSpace,
    *,
    fewshot: Methods | None = None,
    out: AnyPath | None = None,
    overrides: Sequence[str] = (),
    config_dir: AnyPath | None = None,
) -> dict[str, float]:
    """Score few-shot methods on a space, and fit those that it lacks, as `python evaluate.py` does.

    Args:
        space: A space, or anything that `load` opens.
        fewshot: As for `train`. The default is every method that is ready.
        out: The run's folder. The default is outputs/DATE/TIME.
        overrides: As on the command line, such as "benchmark=[dn,heldout]".
        config_dir: A folder of your own configs, as for `--config-dir`.

    Returns:
        What is in the run's metrics.json.
    """
    with compose_config("evaluate", overrides, config_dir, fewshot=fewshot) as config:
        given = space if isinstance(space, VectorSpace) else None
        config.space = escape_path(given.folder or "") if given else escape_path(space)
        methods = _methods(config, fewshot)
        with run_log(folder := _folder(config, out)):
            Evaluation(config, folder, space=given, methods=methods).run()
    return read_json(folder / "metrics.json")


def _folder(config: DictConfig, out: AnyPath | None) -> Path:
    """Calls within one second get default folders of their own."""
    folder = usual = folder_named(config.out if out is None else out).absolute()
    if out is None and OmegaConf.is_interpolation(config, "out") and usual.exists():
        folder = next(p for n in count(2) if not (p := Path(f"{usual}-{n}")).exists())
    config.out = escape_path(make_folder(folder))
    return folder


def _methods(config: DictConfig, fewshot: Any) -> list[FewShotMethod]:
    """Those that are objects, which the config then describes."""
    listed = [] if fewshot is None else fewshot if isinstance(fewshot, list | tuple) else [fewshot]
    if all(isinstance(each, str) for each in listed):
        return []
    if not all(isinstance(each, FewShotMethod) for each in listed):
        raise FsldepError("fewshot takes either names or objects of FewShotMethod's subclasses.")
    config.fewshot = {m.name: _described(m, getattr(m, "settings", {})) for m in listed}
    return list(listed)


def _described(made: object, settings: Any) -> dict[str, Any]:
    return {"_target_": f"{type(made).__module__}.{type(made).__qualname__}", **settings}
