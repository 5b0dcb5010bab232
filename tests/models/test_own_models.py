"""Background models from outside, which autograd trains."""

import numpy as np
import pytest
import torch
from conftest import EXAMPLES, refusal, run
from distmult import DistMult
from lightning import Trainer
from spies import assert_equal_ranks, spy

import fsldep
from fsldep.models import TripleDataModule

pytestmark = pytest.mark.slow


@pytest.fixture
def app(small):
    shared = [each for each in small if not each.startswith("model.")]
    model = ["model=distmult", "model.dim=20", "model.subsample=0.01"]
    return ["train", f"--config-dir={EXAMPLES / 'conf'}", *shared, *model, "benchmark=[heldout]"]


def state(out):
    checkpoint = torch.load(out / "checkpoints" / "last.ckpt", weights_only=True)
    return checkpoint["state_dict"], checkpoint["optimizer_states"][0]["state"]


@pytest.mark.parametrize(("step", "accumulate"), [(3, 1), (5, 1), (4, 2)])
def test_a_resumed_run_keeps_its_optimiser_schedule_and_random_numbers(
    app, tmp_path, step, accumulate
):
    app += ["model._target_=outside.Dropping", f"+trainer.accumulate_grad_batches={accumulate}"]
    run(*app, f"out={tmp_path / 'unbroken'}")
    with pytest.raises(SystemExit, match="143"):
        run(*app, spy(rank=0, step=step), f"out={tmp_path / 'cut'}")
    assert state(tmp_path / "cut")[1][0]["step"] == step
    run(*app, "resume=true", f"out={tmp_path / 'cut'}")
    torch.testing.assert_close(
        state(tmp_path / "cut"), state(tmp_path / "unbroken"), rtol=0, atol=0
    )


def test_two_ranks_end_equal_and_resume_exactly(start, app, tmp_path):
    app += ["model._target_=outside.Dropping", "trainer.devices=2", "data.block_tokens=4000"]
    start(*app, spy(), "out=unbroken").output()
    assert_equal_ranks(tmp_path)
    start(*app, spy(rank=1, step=7), "out=cut").output(143)
    start(*app, spy(), "resume=true", "out=cut").output()
    assert_equal_ranks(tmp_path)
    torch.testing.assert_close(
        state(tmp_path / "cut"), state(tmp_path / "unbroken"), rtol=0, atol=0
    )


def test_a_shipped_models_subclass_may_bring_its_own_optimiser(start, small, tmp_path):
    model = ["model=skipgram", "model._target_=outside.AdamSkipGram", "benchmark=[]"]
    start("train", *small, *model, "trainer.devices=2", spy(), "out=run").output()
    assert_equal_ranks(tmp_path)
    assert state(tmp_path / "run")[1][0]["exp_avg"].any()


def test_it_trains_under_a_plain_trainer_and_loads_from_its_checkpoint(toy_corpus, tmp_path):
    model = DistMult(dim=8, rate=0.05, subsample=None)
    trainer = Trainer(max_epochs=1, logger=False, default_root_dir=tmp_path)
    trainer.fit(model, TripleDataModule(toy_corpus, block_tokens=2000))
    loaded = DistMult.load_from_checkpoint(trainer.checkpoint_callback.best_model_path).space()
    assert (loaded.model, loaded.words) == ("distmult", toy_corpus.vocabulary.words)
    assert np.array_equal(loaded.vectors, model.space().vectors)
    assert trainer.callback_metrics["train/loss"] < 6 * np.log(2) - 0.5


def test_a_diverged_one_writes_no_space(app, tmp_path):
    assert "diverged" in refusal(*app, "model.rate=1e30", f"out={tmp_path}")
    with pytest.raises(fsldep.FsldepError):
        fsldep.load(tmp_path)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model._target_=nowhere.Mine", "beside the folder of --config-dir"),
        ("+model.depth=3", "depth is not a setting of distmult.DistMult"),
        ("fewshot=dm_additive", "needs dependency matrices, which this distmult space"),
        ("pretrained.vectors={space}", "cannot start from pretrained.vectors"),
    ],
)
def test_what_it_cannot_do_is_refused(app, runs, tmp_path, override, message):
    assert message in refusal(*app, override.format(space=runs["skipgram"]), f"out={tmp_path}")
