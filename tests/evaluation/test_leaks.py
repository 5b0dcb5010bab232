"""Ways in which a score could be better than the truth, or be another run's."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import toy
from conftest import SMALL_CRW, command, config, metrics, quickly, refusal, run, space_of, write

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.training import Heldout
from fsldep.evaluation.benchmarks import Split
from fsldep.fewshot import Contexts
from fsldep.fewshot.fitting import fit as fitting
from fsldep.fewshot.fitting.examples import TargetSentences, mark_reserved
from fsldep.fewshot.learned import ALaCarte, DependencyALaCarte
from fsldep.parsing.interface import find_parser
from fsldep.report.rows import find_records, pool_rows

pytestmark = pytest.mark.slow

QUICK = quickly("alacarte", epochs=1)


def with_aliases(space, **aliases):
    rows = {alias: space.row(word) for alias, word in aliases.items()}
    return dataclasses.replace(
        space, vocabulary=dataclasses.replace(space.vocabulary, aliases=rows)
    )


ALIASED = with_aliases(
    space_of({"hound": [1, 0], "barks": [0, 1], "house": [1, 1]}), dog="hound", hounds="hound"
)


def evaluate(space, out, *overrides):
    run("evaluate", f"space='{space}'", *SMALL_CRW, f"out={out}", *overrides)


@pytest.fixture
def bare(runs, tmp_path):
    return shutil.copytree(runs["skipgram"] / "space", tmp_path / "space")


def test_a_word_on_the_targets_row_is_hidden():
    sentence = Sentence(["dog", "barks", "hound", "hounds"], [1, 1, 1, 1], ["dep"] * 4)
    contexts = Contexts.build(Sentences.pack([sentence]), ["dog"], ALIASED.vocabulary)
    assert contexts.words.tolist() == [UNKNOWN, 1, UNKNOWN, UNKNOWN]
    assert contexts.texts()[0].tokens == ["___", "barks"]


@pytest.mark.parametrize("disguise", [False, True])
def test_a_definition_never_holds_its_own_answer(disguise):
    parser, nothing = find_parser(ALIASED.parser), Heldout([], Sentences.pack([]))
    split = Split(ALIASED.vocabulary, parser, nothing, disguise=disguise)
    contexts = split.contexts("aliases", ["a ___ is a hound that barks"], ["dog"])
    assert contexts.targets.tolist() == [0]
    assert set(contexts.words) == {UNKNOWN, 1}


def test_no_relative_is_on_the_targets_row():
    forms = DependencyALaCarte(spelling=True).network(ALIASED).forms(["hounds"])
    assert forms.relatives[forms.related].tolist() == [ALIASED.row("house")]


def test_a_word_reserves_the_row_that_it_shares():
    assert mark_reserved(ALIASED.vocabulary, ["Dog"]).tolist() == [True, False, False]


@pytest.mark.parametrize(
    "content", [None, "Dog\nlake\n", "\ufeffword,count\r\nDOG,1\r\n\r\nlake,2\r\n"]
)
def test_excluded_words_are_in_no_role(toy_file, tmp_path, content):
    name = "words.csv" if content and "," in content else "words.txt"
    words = write(tmp_path / name, content) if content else "[dog,Lake]"
    corpus = fsldep.prepare(toy_file, overrides=[f"data.exclude_words={words}"])
    assert toy.TOPIC_OF.keys() - set(corpus.vocabulary.words) == {"dog", "lake"}
    assert corpus.rows[corpus.store.words.index("dog")] == UNKNOWN


def test_excluded_words_must_be_a_list_or_a_file(small, tmp_path):
    assert "not a file" in refusal("train", *small, "data.exclude_words=dog", f"out={tmp_path}")


def test_a_run_says_whether_its_space_saw_crws_words(small, tmp_path, capsys):
    rng = toy.random.Random(0)
    rare = [toy.sentence(rng, 0, word) for word in ("wuga", "wugb", "wugc", "daxa") * 9]
    corpus = write(tmp_path / "corpus.conllu", toy.to_conllu(toy.corpus(500) + rare))
    shared = [*small, f"data.path={corpus}", "benchmark=crw", "fewshot=additive"]
    run("train", *shared, f"out={tmp_path / 'seen'}")
    assert "has seen 50% of CRW's rare words" in capsys.readouterr().out
    run("train", *shared, "data.exclude_words=crw", f"out={tmp_path / 'unseen'}")
    assert "has seen" not in capsys.readouterr().out
    assert not {"wuga", "daxa"} & set(fsldep.load(tmp_path / "unseen").words)


@pytest.mark.parametrize("experiment", ["best", "best_lm"])
def test_the_headline_recipes_hide_the_rare_words(experiment):
    settings = config(f"experiment={experiment}")
    assert (settings.data.exclude_words, settings.evaluation.disguise) == ("crw", True)


def test_fitting_reads_no_held_out_sentence(runs, toy_file, monkeypatch):
    made = []
    monkeypatch.setattr(
        fitting, "TargetSentences", lambda *given: made.append(TargetSentences(*given)) or made[0]
    )
    space = fsldep.load(runs["skipgram"])
    space.fit(toy_file, ALaCarte(fit={"epochs": 0.1}))
    (shard,) = made[0].store.shards
    read = {tuple(shard[index].words) for index in np.unique(made[0].sentences)}
    assert len(read) > 2000
    assert not read & {tuple(sentence.words) for sentence in space.heldout.sentences}


def test_another_corpus_gets_its_own_fit(bare, toy_file, tmp_path):
    other = write(tmp_path / "other.conllu", toy.to_conllu(toy.corpus(1000, seed=1)))
    for out, corpus in {"first": toy_file, "other": other, "same": toy_file}.items():
        evaluate(bare, tmp_path / out, *QUICK, "benchmark=dn", f"data.path={corpus}")
        assert (tmp_path / out / "methods").exists() == (out != "same")
    assert [row.seeds for row in pool_rows(find_records([tmp_path]))] == [1, 1]


@pytest.mark.parametrize("recorded", [True, False])
def test_evaluate_resumes_only_its_own_run(runs, tmp_path, recorded):
    own = [f"space={runs['skipgram']}", "fewshot=additive", "benchmark=dn", f"out={tmp_path}"]
    run("evaluate", *own)
    if not recorded:  # as in the first release
        (tmp_path / "run.json").unlink()
    run("evaluate", *own, "resume=true")
    for change, key in [
        (f"space={runs['joint']}", "the space"),
        ("fewshot=dep_additive", "fewshot"),
        ("fewshot.additive.window=2", "fewshot.additive.window"),
        ("evaluation.disguise=false", "evaluation.disguise"),
    ]:
        assert f"{key} has changed" in refusal("evaluate", *own, change, "resume=true")


def test_a_finished_training_run_says_that_its_scores_are_of_other_methods(runs, small, tmp_path):
    out = shutil.copytree(runs["skipgram"], tmp_path / "run")
    run("train", "model=skipgram", *small, "fewshot=additive", f"out={out}", "resume=true")
    assert "for other settings: fewshot has changed" in (out / "run.log").read_text()


@pytest.mark.parametrize(
    "change",
    [
        "benchmark=[dn,heldout]",
        "+trainer.limit_train_batches=1",
        "data.heldout_words=0",
        pytest.param("data.parser=en_core_web_md", marks=pytest.mark.slow),
    ],
)
def test_a_report_keeps_unlike_runs_apart(small, tmp_path, change):
    shared = [*small, "model=skipgram", "fewshot=additive", "benchmark=dn", "trainer.max_epochs=1"]
    run("train", *shared, f"out={tmp_path / 'a'}")
    run("train", *shared, change, "seed=1", f"out={tmp_path / 'b'}")
    rows = pool_rows(find_records([tmp_path]))
    assert [row.seeds for row in rows] == [1, 1]
    assert any(change.lstrip("+").partition("=")[0] in row.label for row in rows)


def test_a_report_keeps_apart_scores_from_another_parser(runs, tmp_path):
    for out, more in {"a": [], "b": ["data.parser=en_core_web_md"]}.items():
        evaluate(runs["skipgram"], tmp_path / out, "fewshot=dep_additive", "benchmark=dn", *more)
    assert len(pool_rows(find_records([tmp_path]))) == 2


def test_there_is_no_mean_when_a_download_fails(runs, environment, tmp_path, monkeypatch):
    shutil.copytree(environment / "data" / "dn", tmp_path / "data" / "dn")
    monkeypatch.setenv("FSLDEP_DATA", str(tmp_path / "data"))
    evaluate(runs["skipgram"], tmp_path / "out", "fewshot=additive")
    assert {"additive/dn/mrr", "additive/mean"} & metrics(tmp_path / "out").keys() == {
        "additive/dn/mrr"
    }


def test_more_trials_of_one_chimera_do_not_narrow_its_interval(runs, environment, tmp_path):
    def interval(copies):
        data, rng = tmp_path / f"data{copies}", np.random.default_rng(0)
        probes = [",".join(rng.choice(list(toy.TOPIC_OF), 4, False)) for _ in range(20)]
        trials = [f"1\tthe ___ bites a cat\t{each}\t1,2,3,4" for each in probes]
        for length in (2, 4, 6):
            write(data / f"chimera/dataset.l{length}.fixed.test.txt", "\n".join(trials * copies))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FSLDEP_DATA", str(data))
            chosen = ["fewshot=additive", "benchmark=chimera", "evaluation.dev=false"]
            evaluate(runs["skipgram"], data / "out", *chosen)
        return json.loads((data / "out" / "intervals.json").read_text())["additive/chimera/l2"]

    assert interval(4) == pytest.approx(interval(1), abs=1e-6)


def test_a_report_averages_over_backgrounds_and_not_over_their_fits(small, tmp_path):
    shared = [*QUICK, "benchmark=dn", "model=skipgram", "trainer.max_epochs=1"]
    for seed in (0, 1):
        run("train", *small, *shared, f"seed={seed}", f"out={tmp_path / str(seed)}")
    evaluate(tmp_path / "0", tmp_path / "2", *QUICK, "benchmark=dn", "seed=5")
    (row,) = pool_rows(find_records([tmp_path]))
    scores = [metrics(tmp_path / name)["alacarte/dn/mrr"] for name in "012"]
    assert (row.seeds, len(row.spaces)) == (3, 2)
    assert row.scores["dn/mrr"] == pytest.approx(np.average(scores, weights=[1, 2, 1]))


def test_a_report_has_every_benchmark_and_marks_low_coverage(runs, tmp_path, capsys):
    out = shutil.copytree(runs["skipgram"], tmp_path / "run")
    (out / "metrics.json").write_text(json.dumps(metrics(out) | {"coverage/dn": 0.06}))
    command("report", tmp_path)
    shown = capsys.readouterr().out
    assert all(name in shown for name in ("SimLex-999", "MEN", "heldout 4 MRR", "Coverage of crw"))
    assert shown.count(" on 6% (") == 2 * 2  # DN's two scores for two methods
