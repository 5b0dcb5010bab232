"""Few-shot methods from outside: what they are given, and where they work."""

import json
import shutil

import numpy as np
import pytest
import toy
from conftest import command, metrics, refusal, run
from outside import Letters, NextWord

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts, FewShotMethod

LETTERS = ["+fewshot.letters={_target_:outside.Letters,fit:{epochs:3}}", "fewshot=additive"]


def test_a_method_gets_the_tokens_as_written_and_never_the_target(toy_corpus):
    tree = [1, 1, 1, 1, 1], ["dep"] * 5
    sentences = [
        Sentence(text.split(), *tree) for text in ["Dog , Zyx ate dog", "No slot is here ."]
    ]
    contexts = Contexts.build(Sentences.pack(sentences), ["dog"] * 2, toy_corpus.vocabulary)
    assert contexts.texts() == [
        (["___", ",", "Zyx", "ate", "___"], [0, 4]),
        (sentences[1].words, []),
    ]
    assert contexts.part(1, 2).texts() == contexts.texts()[1:]
    assert contexts.without([1, 2]).texts()[0] == (["___", "ate", "___"], [0, 2])


@pytest.mark.parametrize("method", [NextWord(), "next_word", "outside.NextWord"])
def test_a_method_is_given_as_an_object_a_name_or_a_path(runs, method):
    result = fsldep.load(runs["skipgram"]).infer("wug", "The wug chases a cat.", method)
    assert result.method == "next_word"
    assert result.neighbours(1, raw=True)[0] == ("chases", pytest.approx(1))


def test_a_run_scores_it_on_the_trainers_device(runs, tmp_path, monkeypatch):
    devices = []
    monkeypatch.setattr(NextWord, "to", lambda self, device: devices.append(str(device)))
    mine = "+fewshot.mine={_target_:outside.NextWord}"
    run("evaluate", f"space={runs['skipgram']}", mine, "benchmark=[heldout]", f"out={tmp_path}")
    assert metrics(tmp_path)["mine/heldout/4/mrr"] > metrics(tmp_path)["chance_mrr"] / 2
    assert devices == ["cpu"]


@pytest.fixture(scope="module")
def holder(learned_run, tmp_path_factory):
    """A space that holds a learned method from outside."""
    folder, ignore = tmp_path_factory.mktemp("holder"), shutil.ignore_patterns("methods")
    shutil.copytree(learned_run / "space", folder / "space", ignore=ignore)
    run(
        "evaluate", f"space={folder / 'space'}", *LETTERS, "benchmark=[dn]", f"out={folder / 'fit'}"
    )
    return folder


def test_a_learned_one_is_fitted_kept_and_scored_again(holder, tmp_path):
    run("evaluate", f"space={holder / 'space'}", "benchmark=[dn]", f"out={tmp_path}")
    assert metrics(tmp_path)["letters/dn/mrr"] == metrics(holder / "fit")["letters/dn/mrr"]
    assert not (tmp_path / "methods").exists()


def test_a_kind_that_was_not_imported_is_skipped_or_named(holder, tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(FewShotMethod.kinds, "letters")
    run("evaluate", f"space={holder / 'space'}", "benchmark=[dn]", f"out={tmp_path}")
    assert "Skipping a method" in capsys.readouterr().out
    assert "additive/dn/mrr" in metrics(tmp_path)
    with pytest.raises(SystemExit, match=r"--method MODULE\.CLASS"):
        command("infer", holder / "space", "wug", "A wug bites.", "--method", "letters")


def test_the_command_line_takes_its_class(holder, capsys):
    command("infer", holder / "space", "wug", "A wug bites.", "--method=outside.Letters", "--json")
    expected = fsldep.load(holder / "space").infer("wug", "A wug bites.", Letters()).vector
    assert json.loads(capsys.readouterr().out)["vector"] == pytest.approx(expected, abs=1e-4)


def test_fitting_shows_it_no_targets_spelling(learned_run, toy_corpus):
    seen = []

    class Reading(Letters):
        def network(self, space):
            network = super().network(space)
            read = network.read

            def spying(contexts):
                pairs = zip(contexts.targets, contexts.texts(), strict=True)
                seen.extend(space.words[row] in text.tokens for row, text in pairs)
                return read(contexts)

            network.read = spying
            return network

    fsldep.load(learned_run).fit(toy_corpus, Reading(fit={"epochs": 5}))
    assert len(seen) > 10 * len(toy.NOUNS)
    assert not np.any(seen)


def test_a_class_of_another_kind_is_refused(runs, tmp_path):
    mine = "+fewshot.mine={_target_:outside.Royals}"
    message = refusal("evaluate", f"space={runs['skipgram']}", mine, f"out={tmp_path}")
    assert "must be a subclass of" in message
