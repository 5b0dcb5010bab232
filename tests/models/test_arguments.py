"""How a model checks its constructor's arguments, and records them for checkpoints."""

from pathlib import Path

import numpy as np
import pytest
from conftest import config, run
from lightning import LightningModule, Trainer

from fsldep import FsldepError
from fsldep.core.settings import list_defaults
from fsldep.diagnostics.gpu_check import make_quiet_trainer
from fsldep.evaluation.record import Record
from fsldep.models import DependencyMatrix, Joint, SkipGram, TripleDataModule
from fsldep.runtime.config import build


class Tagged(SkipGram):
    def __init__(self, tag="none", **shared):
        super().__init__(**shared)
        self.tag = tag


class Doubled(SkipGram):
    """Its `dim` and `window` mean something else than those that it passes on."""

    def __init__(self, dim=4, window="wide", **shared):
        super().__init__(dim=2 * dim, window={"narrow": 1, "wide": 9}[window], **shared)


class Narrow(SkipGram):
    def __init__(self, **shared):
        super().__init__(window=1, **shared)
        self.save_hyperparameters(ignore="window")


class Holder:
    def __init__(self, dim=-1, tag="outer", other=True):
        super().__init__()
        self.model = Tagged("mine", dim=8)


class LightningHolder(LightningModule):
    def __init__(self, dim=-1, tag="outer", other=True):
        super().__init__()
        self.model = Tagged("mine", dim=8)


class TaggedHolder(Tagged):
    def __init__(self):
        super().__init__("outer", dim=30)
        self.model = Tagged("mine", dim=8)


@pytest.fixture
def train_and_load(toy_corpus, tmp_path):
    """Train a model for one step, and load its checkpoint as one that nobody need trust."""

    def train_and_load(model, **arguments):
        trainer = Trainer(accelerator="cpu", max_steps=1, barebones=True)
        trainer.fit(model, TripleDataModule(toy_corpus, loaders=0))
        trainer.save_checkpoint(path := tmp_path / "model.ckpt")
        loaded = type(model).load_from_checkpoint(path, weights_only=True, **arguments)
        assert loaded.hparams == model.hparams
        assert np.array_equal(loaded.space().vectors, model.space().vectors)
        return loaded

    return train_and_load


@pytest.mark.parametrize("holder", [None, Holder, LightningHolder, TaggedHolder])
def test_a_subclass_records_its_own_arguments_wherever_it_is_built(holder, train_and_load):
    model = holder().model if holder else Tagged("mine", dim=8)
    assert model.hparams == list_defaults(SkipGram) | {"tag": "mine", "dim": 8}
    assert train_and_load(model).tag == "mine"


def test_a_subclass_may_change_an_argument_that_it_passes_on(train_and_load):
    loaded = train_and_load(Doubled(dim=3, window="narrow"))
    assert (loaded.dim, loaded.window) == (6, 1)
    with pytest.raises(FsldepError, match=r"model\.dim is -2"):
        Doubled(dim=-1)


def test_a_subclass_may_fix_an_argument(train_and_load):
    assert train_and_load(Narrow(dim=4)).window == 1


@pytest.mark.parametrize("tag", [Path("mine"), np.zeros(3), [Path("mine")]])
def test_an_argument_that_needs_pickle_stays_out_of_the_checkpoint(tag, train_and_load):
    model = Tagged(tag, dim=4)
    assert "tag" not in model.hparams
    assert train_and_load(model, tag=tag).tag is tag


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (Tagged, {"window": np.int32(2), "tag": np.float32(0.5)}),
        (Joint, {"window": np.int8(2), "two_arcs": np.True_, "context_min_count": np.int64(2)}),
        (DependencyMatrix, {"tied": np.False_, "matrix_rate": np.float32(0.125)}),
    ],
)
def test_numpy_scalars_count_as_python_numbers(kind, own, train_and_load):
    given = own | {"dim": np.int64(4), "rate": np.float32(0.25), "tile_size": np.int8(100)}
    model = kind(**given)
    assert model.hparams == kind(**{key: value.item() for key, value in given.items()}).hparams
    assert (type(model.dim), type(model.feed_settings["tile_size"])) == (int, int)
    train_and_load(model)


@pytest.mark.parametrize("kind", [SkipGram, Joint, Tagged])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dimm": 3}, "model.dimm is not a setting. Check its spelling."),
        ({"window": 0}, "model.window is 0. Set it to a whole number, 1 or more."),
    ],
)
def test_a_wrong_argument_is_named(kind, arguments, message):
    with pytest.raises(FsldepError) as failure:
        kind(**arguments)
    assert str(failure.value) == message


@pytest.mark.parametrize(
    "overrides", ["experiment=paper", "experiment=paper model=depmatrix", "model=depmatrix_arcs"]
)
def test_the_papers_matrix_model_learns_from_arcs_alone(overrides, toy_corpus):
    feed = build(config(*overrides.split()).model).make_feed(toy_corpus)
    assert feed.label_count == 2 * len(toy_corpus.store.labels)


def test_a_checkpoint_with_only_weights_is_of_todays_model(toy_corpus, tmp_path):
    model, data = DependencyMatrix(dim=4, threads=1), TripleDataModule(toy_corpus, loaders=0)
    trainer = make_quiet_trainer("cpu", max_epochs=1)
    trainer.fit(model, data)
    trainer.save_checkpoint(tmp_path / "weights.ckpt", weights_only=True)
    loaded = DependencyMatrix.load_from_checkpoint(tmp_path / "weights.ckpt")
    make_quiet_trainer("cpu", max_epochs=1).fit(loaded, data)
    assert loaded.space().whitening


def test_a_run_records_the_settings_that_its_model_used(small, runs, tmp_path):
    left_out = ["~model.window", "~model.whitening", "benchmark=heldout"]
    run("train", *small, *left_out, f"out={tmp_path / 'bare'}")
    frozen = [f"pretrained.vectors={runs['skipgram']}", "pretrained.freeze=true"]
    run("train", *small, *frozen, "benchmark=heldout", f"out={tmp_path / 'frozen'}")
    for name, used in [("bare", (5, 0.5)), ("frozen", (None, None))]:
        recorded = Record.load(tmp_path / name).settings["model"]
        assert (recorded["window"], recorded["whitening"]) == used
