"""Train a background space, score it and save it."""

import logging
from pathlib import Path
from typing import Any

import hydra
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from omegaconf import DictConfig

from fsldep.apps.config import build, make_methods, make_suite, path_setting
from fsldep.apps.run import logged_run, run_folder, user_errors
from fsldep.corpus.parser import Parser
from fsldep.corpus.prepare import builtin_corpus, prepare
from fsldep.corpus.training import TrainingCorpus
from fsldep.datamodule import TripleDataModule
from fsldep.errors import flag, whole
from fsldep.evaluation.callback import BenchmarkCallback
from fsldep.evaluation.report import print_results
from fsldep.files import atomic, write_json
from fsldep.kernels import choose_backend
from fsldep.models import BackgroundModel
from fsldep.space import save

log = logging.getLogger(__name__)


def main() -> None:
    with user_errors():
        _hydra_main()


@hydra.main(config_path="pkg://fsldep.conf", config_name="train", version_base="1.3")
def _hydra_main(config: DictConfig) -> None:
    with user_errors():
        train(config, run_folder())


def train(config: DictConfig, folder: Path) -> None:
    # Whatever can be refused is refused first: preparing a corpus may take hours.
    seed = whole("seed", config.seed, minimum=0)
    model: BackgroundModel = build(config.model)
    methods = make_methods(config, model.parts, model.name)
    suite = make_suite(config)
    benchmarks = BenchmarkCallback(suite, methods, config.evaluation.every_n_epochs)
    parser = Parser(str(config.data.parser))
    stream = {
        "block_tokens": whole("data.block_tokens", config.data.block_tokens),
        "loaders": whole("data.loaders", config.data.loaders, minimum=0),
    }
    with logged_run(config, folder) as loggers:
        trainer = make_trainer(config, folder, loggers, benchmarks)
        choose_backend(model.backend, trainer.strategy.root_device)
        suite.locate(str(config.data.language), parser)

        corpus = load_corpus(config)
        torch.manual_seed(seed)
        data = TripleDataModule(corpus, model.make_feed(corpus), **stream, seed=seed)
        suite.load(corpus.vocabulary, corpus.heldout, parser)
        trainer.fit(model, datamodule=data)
        save(model.space(), folder / "space")
        write_json(folder / "metrics.json", benchmarks.scores)

    print_results(benchmarks.scores, [method.name for method in methods])
    print(f"The space and metrics.json are in {folder}")
    if config.data.builtin == "sample":
        print("That was a small sample. For a real corpus, run one of:")
        print("  python train.py model=depmatrix data=wiki38m")
        print("  python train.py model=depmatrix data=files data.path=FILE_OR_FOLDER")


def load_corpus(config: DictConfig) -> TrainingCorpus:
    data = config.data
    min_count = whole("data.min_count", data.min_count)
    lowercase = flag("data.lowercase", data.lowercase)
    heldout_words = whole("data.heldout_words", data.heldout_words, minimum=0)
    workers = None if data.workers is None else whole("data.workers", data.workers)
    if data.builtin and data.path is None:
        path = builtin_corpus(data.builtin)
    else:
        path = path_setting(config, "data.path", "FILE_OR_FOLDER")
    store = prepare(
        path,
        format=data.format,
        encoding=str(data.encoding),
        min_words=data.min_words,
        parser=str(data.parser),
        language=str(data.language),
        workers=workers,
    )
    corpus = TrainingCorpus(
        store, min_count=min_count, lowercase=lowercase, heldout_words=heldout_words
    )
    log.info(
        f"{store.token_count:,} tokens, {store.sentence_count:,} sentences, "
        f"{len(corpus.vocabulary):,} words in the vocabulary"
    )
    return corpus


def make_trainer(
    config: DictConfig, folder: Path, loggers: list[Logger], benchmarks: BenchmarkCallback
) -> Trainer:
    whole("trainer.max_epochs", config.trainer.max_epochs)
    callbacks: list[Any] = [benchmarks]
    if config.trainer.enable_progress_bar:
        callbacks.append(_ProgressBar())
    if config.trainer.enable_checkpointing:
        callbacks.append(
            ModelCheckpoint(folder / "checkpoints", "last", enable_version_counter=False)
        )
    return build(
        config.trainer,
        default_root_dir=folder,
        logger=loggers or False,
        callbacks=callbacks,
        plugins=[_AtomicCheckpoints()],
        enable_model_summary=False,
        use_distributed_sampler=False,
    )


class _ProgressBar(TQDMProgressBar):
    def get_metrics(self, trainer: Trainer, pl_module: Any) -> dict[str, Any]:
        metrics = trainer.progress_bar_metrics
        if "train/loss" not in metrics:
            return {}
        speed = metrics["train/triples_per_second"]
        return {"loss": f"{metrics['train/loss']:.3f}", "triples/s": f"{speed:,.0f}"}


class _AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own writer moves a file from the temporary folder, which may be another disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint, file)
