"""The runs of earlier releases, which have no manifest, still open, resume and pool with new ones.

The release at commit e04b510 wrote formats/e04b510, with the settings below. Never write it again.
Its `logs/` were left out, and the treebank's paths in distilled/config.yaml were made relative.

| Path              | Content                                                                 |
| store/            | `toy.sentences(400)`                                                    |
| trained/          | A finished run of `train`, whose space holds alacarte and dep_alacarte  |
| training_stopped/ | The same model, stopped after 6 of its 8 steps                          |
| evaluated/        | A finished run of `evaluate`                                            |
| fit_stopped/      | A run of `evaluate` that was stopped after 3 batches of a fit           |
| distilled/        | A finished run of `distil`, on text.txt                                 |
| parser_trained/   | A finished run of `train-parser`, on that run's treebank                |
| inferred.npz      | What each method inferred for "dog", after an unbroken fit              |
"""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from conftest import config, files_in, metrics, prepared, refusal, run, write
from released import SETTINGS

import fsldep
from fsldep import FsldepError
from fsldep.core.files import read_json
from fsldep.evaluation.record import describe_training
from fsldep.fewshot import MatrixAdditive
from fsldep.fewshot.learned import ALaCarte
from fsldep.migrations import upgrade_record_settings
from fsldep.models import Joint
from fsldep.models.resuming import ResumableLoader
from fsldep.parsing.interface import find_parser
from fsldep.report.rows import find_records, pool_rows
from fsldep.runtime.config import build, to_plain
from fsldep.runtime.folder import check_same_run

pytestmark = pytest.mark.slow

SECOND_RELEASE = Path(__file__).parent / "formats" / "e04b510"
FIRST_RELEASE = Path(__file__).parent / "released"
INFERRED = np.load(SECOND_RELEASE / "inferred.npz")

SCORING = ["evaluation.benchmarks=[heldout]", "evaluation.dev=false", "evaluation.disguise=false"]
TRAIN = ["train", *SETTINGS, *SCORING]
EVALUATE = ["evaluate", "space=trained", "trainer=cpu", *SCORING]
FIT = ["data.path=store", "fewshot=neural_alacarte", "fewshot.neural_alacarte.hidden=4"]
FIT += ["fewshot.neural_alacarte.fit.epochs=4"]
PARSER = ["dim=4", "tagger.hidden=8", "parser.hidden=8", "trainer=cpu"]
PARSER += ["tagger.fit.epochs=1", "parser.fit.epochs=1"]
TREEBANK = [f"treebank.{name}=distilled/treebank/{name}.conllu" for name in ("train", "dev")]
COMMANDS = {
    "trained": TRAIN,
    "training_stopped": TRAIN,
    "evaluated": [*EVALUATE, "fewshot=dep_additive", "seed=1"],
    "fit_stopped": [*EVALUATE, *FIT],
    "distilled": ["distil", "data.path=text.txt", "data.workers=1", *PARSER],
    "parser_trained": ["train_parser", *TREEBANK, "language=en", *PARSER],
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SECOND_RELEASE, tmp_path / "copy"))


def resume(name, *changes):
    return [*COMMANDS[name], *changes, f"out={name}", "resume=true"]


def read_work(name):
    return {path: data for path, data in files_in(Path(name)).items() if path.name != "run.log"}


def assert_infers_as_it_did(method):
    """They are equal to the bit on one machine. Other processors round differently."""
    result = fsldep.load("trained").infer("dog", toy.sentences(400), method)
    assert result.vector == pytest.approx(INFERRED[method], abs=2e-3)


def test_the_store_and_the_parsers_open():
    assert list(prepared(Path("store")).shards[0]) == toy.sentences(400)
    for name in ("distilled", "parser_trained"):
        assert len(find_parser(name).parse_tokens([["The", "dog"]])) == 1


@pytest.mark.parametrize("method", ["dep_additive", "alacarte", "dep_alacarte"])
def test_each_method_infers_what_it_did(method):
    assert_infers_as_it_did(method)


@pytest.mark.parametrize("name", ["trained", "evaluated", "distilled", "parser_trained"])
def test_a_finished_run_is_left_alone(name):
    before = read_work(name)
    run(*resume(name))
    assert "already holds a run" in refusal(*COMMANDS[name], f"out={name}")
    assert read_work(name) == before


def test_stopped_training_ends_as_the_unbroken_run_did_and_gets_a_manifest(capsys):
    run(*resume("training_stopped"))
    assert "Resuming after 6 steps" in capsys.readouterr().out
    resumed, whole = (fsldep.load(name).vectors for name in ("training_stopped", "trained"))
    assert resumed == pytest.approx(whole, abs=2e-3)
    assert read_json(Path("training_stopped/run.json"))["identity"]["model.dim"] == 4


def test_a_stopped_fit_ends_as_the_unbroken_one_did(capsys):
    run(*resume("fit_stopped"))
    assert "Resuming the fit of neural_alacarte after 3 batches" in capsys.readouterr().out
    assert_infers_as_it_did("neural_alacarte")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("training_stopped", "seed=2"),
        ("evaluated", "seed=2"),
        ("fit_stopped", "evaluation.crw_draws=2"),
        ("distilled", "data.min_words=2"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(name, change):
    before = read_work(name)
    assert f"{change.partition('=')[0]} has changed" in refusal(*resume(name, change))
    assert read_work(name) == before


@pytest.mark.parametrize(
    ("name", "command"), [("fit_stopped", "evaluate"), ("parser_trained", "train-parser")]
)
def test_another_command_is_refused(name, command):
    assert f"a run of {command}" in refusal(*TRAIN, f"out={name}", "resume=true")


def test_a_distillation_goes_on_from_its_treebank_and_then_keeps_its_parsers_settings():
    shutil.rmtree("distilled/parser")
    for name in ("distilled/metrics.json", "text.txt"):
        Path(name).unlink()
    run(*resume("distilled", "seed=1"))
    assert "dev/own_tags/las" in metrics(Path("distilled"))
    assert "seed has changed from 1 to 2" in refusal(*resume("distilled", "seed=2"))


def test_a_report_pools_the_runs_of_both_releases_with_a_new_one():
    as_released = ["model=depmatrix_arcs", "model.whitening=null"]
    run(*TRAIN, *as_released, "fewshot=dep_additive", "seed=1", "out=new")
    for old in (FIRST_RELEASE / "finished", Path("trained"), Path("evaluated")):
        rows = pool_rows(find_records([old, Path("new")]))
        assert [row.seeds for row in rows if row.method == "dep_additive"] == [2], old


def test_an_old_record_of_a_built_in_corpus_gets_the_settings_that_it_left_out():
    now = describe_training(to_plain(config("data=sample", "out=out")))
    then = copy.deepcopy(now)
    del then["data"]["min_words"], then["trainer"]["devices"]
    assert upgrade_record_settings(then, Path(), describe_training) == now


def test_a_fits_loader_goes_on_from_the_state_in_an_old_checkpoint():
    checkpoint = torch.load("fit_stopped/fitting/neural_alacarte.ckpt", weights_only=True)
    (state,) = checkpoint["loops"]["fit_loop"]["state_dict"]["combined_loader"]
    loader = ResumableLoader({(0, index): index for index in range(5)}, range(5), workers=0)
    loader.load_state_dict(state)
    assert list(loader) == [3, 4]


def test_a_corpus_does_not_include_the_runs_in_its_folder():
    write(Path("corpus/trees.conllu"), toy.to_conllu(toy.sentences(9)))
    shutil.copytree("evaluated", "corpus/run", ignore=shutil.ignore_patterns(".*"))
    assert prepared(Path("corpus")).sentence_count == 9


def test_a_target_of_the_first_release_still_names_its_class():
    assert isinstance(build({"_target_": "fsldep.learned.ALaCarte", "window": 3}), ALaCarte)


@pytest.mark.parametrize(
    ("old", "made"),
    [("models.joint.Joint", Joint), ("fewshot.dm_additive.MatrixAdditive", MatrixAdditive)],
)
def test_a_run_from_python_is_the_same_after_its_class_has_moved(old, made):
    now = {"model._target_": f"{made.__module__}.{made.__name__}"}
    check_same_run(Path(), {"model._target_": f"fsldep.{old}"}, now)
    with pytest.raises(FsldepError, match="has changed"):
        check_same_run(Path(), {"model._target_": "fsldep.models.skipgram.SkipGram"}, now)
