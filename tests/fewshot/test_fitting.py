"""Fitting: that nothing leaks, where a fit is kept, and what is refused."""

import json
import shlex
import shutil

import numpy as np
import pytest
import toy
from conftest import LEARNED, SMALL_CRW, config, metrics, options, poison, quickly, run
from hydra import compose, initialize_config_module
from lightning import Trainer
from omegaconf import OmegaConf

import fsldep
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.store import Store, store_folder
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot.fitting.episodes import EpisodeBatches, mark_episodes
from fsldep.fewshot.fitting.examples import TargetSentences, mark_reserved
from fsldep.fewshot.fitting.fit import fit
from fsldep.runtime.config import build

DEFINED = {nouns[n] for nouns in toy.NOUNS for n in (0, 1)}  # the toy DN's targets
QUICK = quickly("alacarte", epochs=1)


def method_of(name, *overrides):
    return build(config(*quickly(name, epochs=2), *overrides).fewshot[name])


def fitted(method, space, seed=0, loaders=0, **more):
    trainer = Trainer(accelerator="cpu", max_epochs=1, barebones=True)
    store, reserved = Store(store_folder(space.corpus)), list_reserved_words(space.heldout, "en")
    return fit(method, space, store, trainer, reserved=reserved, seed=seed, loaders=loaders, **more)


def same(first, second):
    return all(np.array_equal(array, second.weights[k]) for k, array in first.weights.items())


def evaluate(space, out, *overrides):
    run("evaluate", f"space='{space}'", *SMALL_CRW, f"out={out}", *overrides)


@pytest.fixture
def bare(learned_run, tmp_path):
    """A space that holds no method."""
    ignore = shutil.ignore_patterns("methods")
    return shutil.copytree(learned_run / "space", tmp_path / "my space", ignore=ignore)


def test_every_benchmarks_targets_are_reserved(learned_run):
    heldout = fsldep.load(learned_run).heldout
    assert DEFINED | {"wuga", "daxf", *heldout.words} <= list_reserved_words(heldout, "en")


@pytest.mark.parametrize("name", LEARNED)
def test_no_benchmark_target_is_a_fitting_target(learned_run, name):
    space = fsldep.load(learned_run)
    targets = {space.words[row] for row in space.fits[name].targets}
    assert targets == toy.TOPIC_OF.keys() - DEFINED - set(space.heldout.words) | {"near"}


@pytest.mark.parametrize("name", LEARNED)
def test_fitting_reads_no_benchmark_targets_vector_in_any_role(learned_run, name):
    space = fsldep.load(learned_run)
    poisoned = poison(space, list_reserved_words(space.heldout, "en"))
    assert same(fitted(method_of(name), space), fitted(method_of(name), poisoned))


def test_a_word_is_reserved_in_every_letter_case():
    cased = Vocabulary(["Paris", "paris", "rome"], np.ones(3), False, frozenset())
    assert mark_reserved(cased, ["PARIS"]).tolist() == [True, True, False]


def test_a_reserved_word_is_nobodys_relative_in_fitting(learned_run):
    space, method = fsldep.load(learned_run), method_of("dep_alacarte_spelling")
    for reserved in ([], ["tram"]):  # which shares a stem with "train"
        store = Store(store_folder(space.corpus))
        examples = TargetSentences(store, space.vocabulary, reserved, method.schedule)
        batches = EpisodeBatches(examples, space, method.network(space), seed=0)
        forms = [batches[index].forms for index in range(len(batches))]
        assert any(space.row("tram") in f.relatives[f.related] for f in forms) != bool(reserved)


def test_a_fit_depends_on_its_seed_and_not_on_the_loaders(learned_run):
    space, method = fsldep.load(learned_run), method_of("dep_alacarte_spelling")
    first = fitted(method, space)
    assert same(first, fitted(method, space, loaders=2))
    assert not same(first, fitted(method, space, seed=1))


def test_a_fitting_target_is_masked_in_its_own_sentences(learned_run):
    space, method = fsldep.load(learned_run), method_of("dep_alacarte")
    examples = TargetSentences(
        Store(store_folder(space.corpus)), space.vocabulary, [], method.schedule
    )
    contexts = examples.build_noisy_contexts(
        np.arange(len(examples.targets)), np.random.default_rng(0)
    )
    assert not (contexts.words == contexts.targets[contexts.sentence]).any()
    assert (contexts.tree_distance == 0).sum() > 0.9 * len(contexts)


def test_alacarte_is_the_least_squares_solution(learned_run):
    space, method = fsldep.load(learned_run), method_of("alacarte", "fewshot.alacarte.ridge=1e-12")
    store, network = Store(store_folder(space.corpus)), method.network(space)
    examples = TargetSentences(
        store,
        space.vocabulary,
        list_reserved_words(space.heldout, "en"),
        method.schedule,
        space.heldout.sentences,
    )
    batches = EpisodeBatches(examples, space, network, seed=0)
    batches = [batches[number] for number in range(len(batches))]
    sums = [network.encode(b.tokens).unflatten(0, (len(b.rows), -1)).sum(1) for b in batches]
    inputs = np.vstack([network.mean_context(each) for each in sums]).astype(float)
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    solution = np.linalg.lstsq(inputs, np.vstack([space.vectors[b.rows] for b in batches]))[0]
    weights = fitted(method, space).weights
    ours = np.vstack([weights["map.weight"].T, weights["map.bias"]])
    assert inputs @ ours == pytest.approx(inputs @ solution, abs=1e-3)


def test_the_first_of_several_ranks_fits_and_hands_over_the_objective(start, small, tmp_path):
    ranks = ["trainer.devices=2", "data.heldout_words=12", "objective=dev/alacarte/mean"]
    start("train", *small, *QUICK, *ranks, f"out={tmp_path}").output()
    assert "alacarte" in fsldep.load(tmp_path).fits
    assert metrics(tmp_path)["alacarte/crw/4"] > 0.45


@pytest.mark.slow
def test_experiment_best_runs_in_both_apps(small, tmp_path):
    shrunk = [*quickly("dep_alacarte")[1:], "data.heldout_words=12"]
    run("train", "experiment=best", *small, *shrunk, f"out={tmp_path / 'train'}")
    assert fsldep.load(tmp_path / "train").model == "joint"
    evaluate(tmp_path / "train", tmp_path / "again", "experiment=best", *shrunk)
    assert metrics(tmp_path / "again") == metrics(tmp_path / "train")


def test_episodes_run_from_all_sentences_to_one():
    assert mark_episodes(8, empty=True).sum(1).tolist() == [8, 4, 4, 2, 2, 1, 1, 1, 1, 0]
    assert mark_episodes(1, empty=False).tolist() == [[1]]


def test_all_scores_the_held_methods_as_training_did_and_fits_nothing(learned_run, tmp_path):
    evaluate(learned_run, tmp_path)
    assert metrics(learned_run).items() < metrics(tmp_path).items()
    assert not (tmp_path / "methods").exists()


@pytest.mark.slow
def test_evaluate_adds_a_fit_reuses_it_and_replaces_it_only_when_told(bare, tmp_path):
    def seed_after(out, *overrides):
        evaluate(bare, tmp_path / out, *QUICK, *overrides)
        return fsldep.load(bare).fits["alacarte"].seed, (tmp_path / out / "methods").exists()

    assert seed_after("first", "seed=1") == (1, True)
    assert seed_after("again") == (1, False)
    assert metrics(tmp_path / "again") == metrics(tmp_path / "first")
    assert seed_after("other_seed", "seed=2") == (1, True)
    assert seed_after("other_window", "fewshot.alacarte.window=2") == (1, True)
    assert seed_after("told", "seed=3", "refit=true") == (3, True)


@pytest.mark.slow
def test_an_optuna_sweep_maximises_a_dev_score_and_leaves_the_space_alone(bare, tmp_path):
    out = tmp_path / "sweep"
    evaluate(bare, out, "sweep=alacarte", "hydra.sweeper.n_trials=3")
    scores = [metrics(out / str(job)) for job in range(3)]
    best = OmegaConf.load(out / "optimization_results.yaml")
    assert best.best_value == max(each["dev/alacarte/mean"] for each in scores)
    assert not any(key.startswith(("alacarte", "similarity")) for key in scores[0])
    assert not fsldep.load(bare).fits


@pytest.mark.parametrize("sweep", options("sweep"))
def test_each_sweep_sets_real_keys_and_names_a_chosen_method(sweep):
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        settings = compose("train", [f"sweep={sweep}"], return_hydra_config=True)
    assert settings.objective.split("/")[1] in settings.fewshot
    assert all(OmegaConf.select(settings, key) is not None for key in settings.hydra.sweeper.params)


def test_a_method_that_is_not_fitted_gives_a_command_that_fits_it(bare, tmp_path):
    with pytest.raises(fsldep.FsldepError, match="has not been fitted") as error:
        method_of("alacarte").get_fit(fsldep.load(bare))
    _, app, *overrides = shlex.split(str(error.value).split("`")[1])
    run(app, *overrides, *SMALL_CRW, f"out={tmp_path / 'out'}")
    assert method_of("alacarte").get_fit(fsldep.load(bare)).method == "alacarte"


def test_a_method_from_another_space_of_the_same_size_is_refused(runs, learned_run, tmp_path):
    other = shutil.copytree(runs["skipgram"] / "space", tmp_path / "space")
    shutil.copytree(learned_run / "space" / "methods", other / "methods")
    with pytest.raises(SystemExit, match=r"fitted to another space.*fsldep evaluate.*refit=true"):
        evaluate(other, tmp_path / "out")


def test_a_method_that_was_fitted_on_a_benchmarks_targets_is_not_scored(bare, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FSLDEP_DATA")
        evaluate(bare, tmp_path / "blind", *QUICK)
    with pytest.raises(SystemExit, match=r"of a benchmark's targets.*refit=true"):
        evaluate(bare, tmp_path / "out")


def test_a_lost_corpus_is_named_and_another_can_be_given(bare, toy_file, tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "empty"))
    with pytest.raises(SystemExit, match=r"corpus is not in.*data\.path=FILE_OR_FOLDER"):
        evaluate(bare, tmp_path / "out", *QUICK)
    evaluate(bare, tmp_path / "out", *QUICK, f"data.path={toy_file}", "evaluation.benchmarks=[]")
    assert "alacarte" in fsldep.load(bare).fits


def test_too_few_words_are_refused_before_any_training(small, bare, tmp_path):
    rare = [*QUICK, "fewshot.alacarte.fit.min_count=100000"]
    with pytest.raises(SystemExit, match=r"Too few words to fit alacarte.*fsldep train"):
        run("train", *small, *rare, f"out={tmp_path / 'train'}")
    assert not (tmp_path / "train" / "checkpoints").exists()
    with pytest.raises(SystemExit, match=r"Too few words to fit alacarte.*fsldep evaluate"):
        evaluate(bare, tmp_path / "out", *rare)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("fewshot.dep_alacarte.fit.epochs=0", "fit.epochs is 0"),
        ("fewshot.dep_alacarte.fit.arc_noise=1.5", "from 0 to below 1"),
        ("fewshot.dep_alacarte.heads=many", "heads is 'many'"),
        ("fewshot.dep_alacarte.fit.rate=1e30", "diverged"),
        ("objective=dep_alacarte/dn/mrr", "a development score"),
    ],
)
def test_bad_settings_are_named(bare, tmp_path, override, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(bare, tmp_path / "out", *quickly("dep_alacarte", epochs=2), override)
    assert not fsldep.load(bare).fits


def test_a_cut_method_file_is_named_and_the_space_still_opens(learned_run, tmp_path):
    space = shutil.copytree(learned_run / "space", tmp_path / "space")
    path = space / "methods" / "alacarte.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    assert fsldep.load(space).neighbours("dog")
    with pytest.raises(SystemExit, match=r"is damaged.*Delete methods/alacarte\.safetensors"):
        evaluate(space, tmp_path / "out")


def test_a_space_saved_without_a_fingerprint_gets_the_same_one(bare):
    manifest = json.loads((bare / "space.json").read_text())
    fingerprint = manifest.pop("fingerprint")
    (bare / "space.json").write_text(json.dumps(manifest))
    assert fsldep.load(bare).fingerprint == fingerprint


def test_the_sentences_vector_learns_nothing_from_the_spelling(learned_run):
    space, method = fsldep.load(learned_run), method_of("dep_alacarte_spelling")
    store = Store(store_folder(space.corpus))
    examples = TargetSentences(store, space.vocabulary, [], method.schedule)
    network = method.network(space)
    batch = EpisodeBatches(examples, space, network, seed=0)[0]
    gradients = []
    for forms in (batch.forms, network.forms([""] * len(batch.rows))):
        network.zero_grad()
        sums = network.encode(batch.tokens).unflatten(0, (len(batch.rows), -1))
        network.losses(network.decode(sums, forms), batch).mean().backward()
        gradients.append(network.maps.weight.grad.clone())
    assert gradients[0].any()
    assert gradients[0] == pytest.approx(gradients[1], abs=1e-7)


def test_a_fit_that_starts_from_a_part_of_its_network_keeps_that_part(learned_run):
    space = fsldep.load(learned_run)
    start = space.fits["dep_alacarte"]
    for name, is_kept in [("dep_alacarte_spelling", True), ("dep_alacarte", False)]:
        weights = fitted(method_of(name), space, start=start).weights
        assert all((weights[key] == array).all() for key, array in start.weights.items()) == is_kept
        assert not is_kept or weights["speller.ngrams.table.weight"].any()


def test_a_start_that_has_lost_some_weights_is_refused(learned_run):
    space = fsldep.load(learned_run)
    start = space.fits["dep_alacarte"]
    weights = {name: array for name, array in start.weights.items() if name != "maps.weight"}
    with pytest.raises(fsldep.FsldepError, match=r"to start from lacks maps\.weight"):
        fitted(method_of("dep_alacarte_spelling"), space, start=start._replace(weights=weights))
