"""The commands `prepare`, `train` and `evaluate`, for a script or a notebook."""

from collections.abc import Mapping, Sequence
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
from fsldep.runtime.folder import make_folder, read_out_setting
from fsldep.runtime.loggers import show_messages
from fsldep.runtime.ranks import Ranks
from fsldep.space import VectorSpace

Methods = str | FewShotMethod | Sequence[str] | Sequence[FewShotMethod]


def prepare(corpus: AnyPath | None = None, *, overrides: Sequence[str] = ()) -> TrainingCorpus:
    """Parse a corpus, or find it in the cache, for a `TripleDataModule` or for `Space.fit`.

    Args:
        corpus: A file or a folder. Without it, `overrides` may choose one, as "data=wiki38m" does.
        overrides: As on the command line, such as "data.min_count=2".
    """
    with compose_config("train", overrides, None, corpus) as config, show_messages(None):
        plan = CorpusPlan(read_settings(config, DataSettings, "data"))
        return plan.for_training(plan.prepare_alone())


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
        methods = _adopt_methods(config, fewshot)
        own_model = None if isinstance(model, str) else model
        if own_model is not None:
            config.model = _to_node(own_model, getattr(own_model, "hparams", {}))
        folder = _make_run_folder(config, out)
        with show_messages(folder):
            training.train(config, folder, model=own_model, methods=methods)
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
        methods = _adopt_methods(config, fewshot)
        folder = _make_run_folder(config, out)
        with show_messages(folder):
            Evaluation(config, folder, space=given, methods=methods).run()
    return read_json(folder / "metrics.json")


def _make_run_folder(config: DictConfig, out: AnyPath | None) -> Path:
    """Make the folder `out`, or else the config's. Calls within one second get different ones."""
    folder = read_out_setting(config.out if out is None else out).absolute()
    is_default = out is None and OmegaConf.is_interpolation(config, "out")
    if is_default and folder.exists():
        numbered = (Path(f"{folder}-{number}") for number in count(2))
        folder = next(path for path in numbered if not path.exists())
    config.out = escape_path(make_folder(folder))
    return folder


def _adopt_methods(config: DictConfig, fewshot: Methods | None) -> list[FewShotMethod]:
    """Return the methods if the user gave them as objects, and describe them in the config."""
    listed = list(fewshot) if isinstance(fewshot, list | tuple) else [fewshot]
    if fewshot is None or all(isinstance(each, str) for each in listed):
        return []
    methods = [each for each in listed if isinstance(each, FewShotMethod)]
    if len(methods) < len(listed):
        raise FsldepError("fewshot takes either names or objects of FewShotMethod's subclasses.")
    config.fewshot = {each.name: _to_node(each, getattr(each, "settings", {})) for each in methods}
    return methods


def _to_node(made: object, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Write the config that would build this object."""
    return {"_target_": f"{type(made).__module__}.{type(made).__qualname__}", **settings}
