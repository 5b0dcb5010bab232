"""What a newcomer gets with no options: counts, ready fits and neighbours."""

import dataclasses
import json

import numpy as np
import pytest
import toy
from conftest import command, metrics, run, space_of, write

import fsldep
from fsldep.core.vocabulary import Vocabulary, noise_distribution
from fsldep.interop.counts import counts_by_frequency, counts_by_rank
from fsldep.space import FittedFolder, ready

MEDIUM = "spacy:en_core_web_md"
DRUG = "The nurse gave him a second dose of ___ for the infection."


@pytest.fixture(scope="module")
def medium():
    return fsldep.load(MEDIUM)


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def test_the_tail_of_a_large_table_is_a_small_part_of_the_noise():
    assert noise_distribution(counts_by_rank(400_000))[50_000:].sum() < 0.2


def test_a_words_other_letter_cases_are_rarer():
    counts = counts_by_frequency(["Paris", "the", "paris", "zqzq"], "en")
    assert counts["the"] > counts["Paris"] > 5 * counts["paris"] > counts["zqzq"] == 1


def test_the_ready_fits_are_small_and_read_nothing_but_context():
    fits = FittedFolder(ready.FOLDER)
    assert list(fits) == ["en_core_web_lg", "en_core_web_md"]
    assert sum(fits.path(name).stat().st_size for name in fits) < 12e6
    assert not any(each.settings["spelling"] for each in fits.values())


@pytest.mark.slow
def test_spacys_vectors_use_their_ready_fit_and_say_so(medium, capsys):
    command("infer", MEDIUM, "zorvex", DRUG)
    assert (
        "dep_alacarte (the fit that comes with fsldep), with confidence 0."
        in capsys.readouterr().out
    )
    vector = medium.infer("zorvex", DRUG).vector
    kinds = medium.vectors[medium.vocabulary.ids(["antibiotics", "nurse", "hospital"])]
    assert (kinds @ vector / np.linalg.norm(kinds, axis=1)).argmax() == 0
    assert fsldep.load(MEDIUM, limit=5000).infer("zorvex", DRUG).method == "dep_alacarte"


@pytest.mark.slow
def test_evaluate_takes_the_ready_fit_with_no_corpus(medium, tmp_path):
    run(
        "evaluate",
        f"space={MEDIUM}",
        "fewshot=dep_alacarte",
        "benchmark=chimera",
        f"out={tmp_path}",
    )
    assert metrics(tmp_path)["dep_alacarte/chimera/l6"] > 0.3
    assert not (tmp_path / "methods").exists()


@pytest.mark.slow
def test_a_first_run_ends_with_an_inference_and_the_next_command(toy_file, tmp_path, capsys):
    small = [f"pretrained.vectors={MEDIUM}", f"data.path={toy_file}", "trainer.max_epochs=1"]
    run("train", "experiment=first", *small, "benchmark=chimera", f"out={tmp_path}")
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("is most like", "comes with fsldep", f"infer {tmp_path}"))
    ours, theirs = (fsldep.load(each).vocabulary.counts for each in (tmp_path, MEDIUM))
    assert np.array_equal(ours, theirs)


def test_a_score_on_few_items_comes_with_a_warning(runs, tmp_path, capsys):
    pairs = write(tmp_path / "pairs.txt", "dog cat 9\ndog bus 1\n" + "dog zzz 5\n" * 8)
    run(
        "evaluate",
        f"space={runs['skipgram']}",
        "benchmark=pairs",
        f"benchmark.pairs.path={pairs}",
        f"out={tmp_path / 'a'}",
    )
    assert "covers only 20% of similarity/pairs" in capsys.readouterr().out


CASED = {"Cat": [1, 0], "cat": [9, 1], "it": [8, 1], "Dog": [7, 1], "dog": [6, 1], "mat": [0, 1]}


def test_neighbours_are_distinct_words_that_could_stand_in_the_slot():
    vocabulary = Vocabulary([*CASED], np.ones(6), False, frozenset(["it"]))
    space = fsldep.Space.of(dataclasses.replace(space_of(CASED), vocabulary=vocabulary))
    assert [*dict(space.neighbours("cat"))] == ["Dog", "mat"]
    assert [*dict(space.neighbours([1, 0], 2))] == ["Cat", "Dog"]
    assert len(space.neighbours("cat", raw=True)) == 5
    result = space.infer("wug", "A wug saw a cat.", fsldep.fewshot.Additive(negatives=0))
    assert [*dict(result.neighbours())] == ["Dog", "mat"]
    assert [*dict(result.neighbours(2, raw=True))] == ["cat", "it"]
    with pytest.raises(fsldep.FsldepError, match="vector of 2 finite numbers"):
        space.neighbours([1, 2, 3])


def test_a_sentences_words_are_passed_over_however_many_they_are():
    vectors = {f"w{chr(97 + i // 26)}{chr(97 + i % 26)}": [1, i / 400] for i in range(400)}
    space, words = fsldep.Space.of(space_of(vectors)), [*vectors]
    parse = toy.Sentence(["wug", *words[:-2]], [0] * 399, ["dep"] * 399)
    result = space.infer("wug", parse, fsldep.fewshot.Additive(negatives=0))
    assert [*dict(result.neighbours())] == words[-2:]


def test_two_senses_are_pointed_out(space):
    rng = toy.random.Random(0)
    one, two = ([toy.sentence(rng, t, "wug") for t in topics] for topics in ([0] * 6, [0, 1] * 3))
    assert not space.infer("wug", one).message
    assert "two senses: 1, 3, 5 against 2, 4, 6" in space.infer("wug", two).message


@pytest.mark.slow
def test_fit_is_one_step_and_says_what_it_gained(space, toy_file, tmp_path, caplog, capsys):
    space.export(tmp_path / "vectors.txt")
    command("fit", tmp_path / "vectors.txt", toy_file, "--out", tmp_path / "out")
    assert all(
        part in caplog.text for part in ("before", "(dep_additive)", "after", "(dep_alacarte)")
    )
    assert not fsldep.load(tmp_path / "vectors.txt").fitted
    capsys.readouterr()
    command(
        "infer",
        tmp_path / "out",
        "wug",
        "The furry wug chases a cat.",
        "--json",
        "--method",
        "dep_alacarte",
    )
    found = json.loads(capsys.readouterr().out)
    assert (found["method"], found["fit"]) == ("dep_alacarte", "a fit on toy.conllu")
    assert toy.TOPIC_OF[found["neighbours"][0]["word"]] == 0
