"""Training, evaluating and fitting from Python."""

import ast
import inspect
from collections import Counter

import numpy as np
import pytest
import toy
from conftest import MODELS, ROOT, SMALL_CRW, config, metrics, options
from hydra.utils import get_class
from lightning import Trainer

import fsldep
from fsldep.evaluation.callback import BenchmarkCallback
from fsldep.fewshot import Additive
from fsldep.fewshot.learned import ALaCarte, DependencyALaCarte
from fsldep.models import SkipGram, TripleDataModule
from fsldep.runtime.config import build

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
CLASSES = [("model", name) for name in MODELS] + [
    ("fewshot", name)
    for name in options("fewshot")
    if name != "all" and not name.startswith("dep_alacarte_")
]


def test_train_and_evaluate_do_what_the_commands_do(small, toy_file, runs, tmp_path):
    shrunk = [each for each in small if not each.startswith(("data=", "data.path"))]
    space = fsldep.train(toy_file, model="skipgram", out=tmp_path / "run", overrides=shrunk)
    assert space.fingerprint == fsldep.load(runs["skipgram"]).fingerprint
    assert metrics(tmp_path / "run") == metrics(runs["skipgram"])
    names = [{path.name for path in run.iterdir()} for run in (tmp_path / "run", runs["skipgram"])]
    assert names[0] == names[1]
    scores = fsldep.evaluate(space, fewshot="additive", out=tmp_path / "e", overrides=SMALL_CRW)
    assert scores == metrics(tmp_path / "e")
    assert scores.items() < metrics(runs["skipgram"]).items()


def test_they_take_objects_and_each_call_gets_a_folder(toy_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, method, few = SkipGram(dim=7), Additive(window=1), ["benchmark=[heldout]"]
    space = fsldep.train(toy_file, model=model, overrides=[*few, "trainer.max_epochs=1"])
    assert np.array_equal(space.vectors, model.space().vectors)
    narrow, named, wide = (
        fsldep.evaluate(space, fewshot=method, overrides=few),
        fsldep.evaluate(space, fewshot="additive", overrides=[*few, "fewshot.additive.window=1"]),
        fsldep.evaluate(space, fewshot=Additive(), overrides=few),
    )
    assert narrow == named != wide
    assert len(list(tmp_path.glob("outputs/*/*/metrics.json"))) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "glove"}, "glove"),
        ({"overrides": ["model.dims=3"]}, "model.dims"),
        ({"overrides": ["model.dim=-3"]}, "model.dim is -3. Set it to a whole number, 1 or more."),
        ({"overrides": ["seed=1,2"]}, "seed"),
        ({"overrides": ["sweep=background"]}, "A sweep runs from the command line"),
        ({"model": SkipGram(), "overrides": ["model.dim=3"]}, "made yourself"),
        ({"config_dir": "nowhere"}, "not a folder"),
    ],
)
def test_bad_arguments_raise_our_error(toy_file, tmp_path, arguments, message):
    with pytest.raises(fsldep.FsldepError, match=message):
        fsldep.train(toy_file, out=tmp_path, **arguments)


@pytest.mark.parametrize(("group", "name"), CLASSES)
def test_a_class_with_no_arguments_has_its_configs_defaults(group, name):
    node = config(f"{group}={name}")[group]
    node = node.get(name, node)
    kept = "hparams" if group == "model" else "settings"
    assert getattr(get_class(node._target_)(), kept) == getattr(build(node), kept)


@pytest.mark.parametrize("model", MODELS)
def test_a_model_trains_under_a_plain_trainer(toy_file, model):
    model = get_class(config(f"model={model}").model._target_)(subsample=None, dim=20)
    Trainer(max_epochs=2, **QUIET).fit(model, TripleDataModule(fsldep.prepare(toy_file)))
    space = model.space()
    assert np.mean([toy.TOPIC_OF.get(word) == 0 for word, _ in space.neighbours("dog", 5)]) > 0.7


@pytest.mark.parametrize("every_n_epochs", [1, 0])
def test_the_benchmark_callback_scores_under_a_plain_trainer(toy_corpus, every_n_epochs):
    usual = BenchmarkCallback(every_n_epochs=every_n_epochs)
    learned = BenchmarkCallback([ALaCarte(fit={"epochs": 5})], every_n_epochs=every_n_epochs)
    trainer = Trainer(max_epochs=2, callbacks=[usual, learned], **QUIET)
    trainer.fit(SkipGram(subsample=None, dim=20, threads=1), TripleDataModule(toy_corpus))
    chance = usual.scores["chance_mrr"]
    assert usual.scores["dep_additive/heldout/4/mrr"] > chance
    assert learned.scores["alacarte/heldout/4/mrr"] > chance
    assert ("dev/additive/heldout/4/mrr" in trainer.callback_metrics) == bool(every_n_epochs)


def test_a_space_is_fitted_under_our_trainer_or_a_plain_one(runs, toy_file, tmp_path):
    space = fsldep.load(runs["skipgram"])
    ours = space.fit(toy_file, DependencyALaCarte())
    plain = space.fit(toy_file, DependencyALaCarte(), trainer=Trainer(**QUIET))
    assert not space.fits
    ours.save(tmp_path)
    results = [s.infer("wug", "The wug bites.") for s in (ours, plain, fsldep.load(tmp_path))]
    assert {result.method for result in results} == {"dep_alacarte"}
    assert all(np.array_equal(result.vector, results[0].vector) for result in results)
    with pytest.raises(fsldep.FsldepError, match="needs no fitting"):
        space.fit(toy_file, "additive")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SkipGram(dim=True), "model.dim is True"),
        (lambda: Additive(pooling="max"), "pooling is 'max'. Choose from: sum, mean"),
        (lambda: ALaCarte(fit={"epoch": 1}), "fewshot.alacarte.fit.epoch is not a setting"),
    ],
)
def test_constructors_check_their_arguments(make, message):
    with pytest.raises(fsldep.FsldepError, match=message):
        make()


def test_a_constructor_names_a_misspelt_argument():
    with pytest.raises(fsldep.FsldepError, match="windw"):
        SkipGram(windw=2)


def test_no_two_classes_share_a_name():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "src").rglob("*.py")]
    names = Counter(n.name for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_public_functions_name_their_arguments_in_their_docstrings():
    methods = [
        f for name, f in vars(fsldep.Space).items() if inspect.isfunction(f) and name[0] != "_"
    ]
    for function in [fsldep.load, fsldep.train, fsldep.evaluate, fsldep.prepare, *methods]:
        for name in inspect.signature(function).parameters.keys() - {"self"}:
            assert name in function.__doc__, function
