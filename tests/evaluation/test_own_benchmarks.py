"""Benchmarks from outside: a class, a file of rated pairs, or a file of definitions."""

import numpy as np
import pytest
import toy
from conftest import command, metrics, quickly, refusal, run
from scipy.stats import spearmanr

import fsldep
from fsldep.space import unit

ROYALS = ["benchmark=[]", "+benchmark.royals={_target_:outside.Royals}"]


def test_a_class_is_scored_on_both_splits_printed_and_reported(runs, tmp_path, capsys):
    run("evaluate", f"space={runs['skipgram']}", *ROYALS, "fewshot=additive", f"out={tmp_path}")
    scores, space = metrics(tmp_path), fsldep.load(runs["skipgram"])
    for prefix, word in [("", "baron"), ("dev/", "duke")]:
        stored = np.linalg.norm(space.vectors[space.row(word)])
        assert scores[f"{prefix}royals/stored"] == pytest.approx(stored)
        assert scores[f"{prefix}additive/royals/length"] > 0
    assert not [key for key in scores if "undefined" in key or "dn/" in key]
    assert "royals/length" in capsys.readouterr().out
    command("report", tmp_path)
    assert "royals/length" in (tmp_path / "report" / "report.md").read_text()


def test_its_targets_are_reserved_and_an_earlier_fit_on_them_is_refused(
    small, learned_run, tmp_path
):
    fit = [*quickly("alacarte", epochs=1), "data.heldout_words=0"]
    run("train", *small, *fit, *ROYALS, f"out={tmp_path / 'run'}")
    space = fsldep.load(tmp_path / "run")
    targets = {space.words[row] for row in space.fits["alacarte"].targets}
    assert {"duke", "baron", "earl"} & targets == {"earl"}
    message = refusal("evaluate", f"space={learned_run}", *ROYALS, f"out={tmp_path / 'other'}")
    assert "as royals was not at hand then" in message


def test_a_file_of_pairs_needs_only_its_path(runs, tmp_path):
    pairs = [("dog", "cat", 9), ("dog", "bus", 2), ("king", "fig", 1), ("lake", "sea", 8)]
    lines = [",".join(map(str, pair)) for pair in [("a", "b", "score"), *pairs, ("dog", "zyx", 5)]]
    (path := tmp_path / "mine.csv").write_text("\n".join(lines))
    space, out = fsldep.load(runs["skipgram"]), tmp_path / "out"
    chosen = ["benchmark=pairs", f"benchmark.pairs.path={path}"]
    run("evaluate", f"space={runs['skipgram']}", *chosen, f"out={out}")
    vectors = unit(space.vectors)
    cosines = [vectors[space.row(a)] @ vectors[space.row(b)] for a, b, _ in pairs]
    assert metrics(out)["similarity/pairs"] == pytest.approx(spearmanr(cosines, [9, 2, 1, 8])[0])
    assert metrics(out)["coverage/similarity/pairs"] == 0.8


def test_a_file_of_definitions_gives_the_ranks_that_inference_does(runs, tmp_path):
    rows = {nouns[2]: f"A {nouns[2].title()}, like a {nouns[3]}, is old." for nouns in toy.NOUNS}
    (path := tmp_path / "mine.tsv").write_text("".join(f"{k}\t{v}\n" for k, v in rows.items()))
    space, out = fsldep.load(runs["skipgram"]), tmp_path / "out"
    chosen = ["benchmark=definitions", f"benchmark.definitions.path={path}"]
    chosen += ["evaluation.disguise=false"]  # since inference shows the parser the word
    run("evaluate", f"space={runs['skipgram']}", *chosen, f"out={out}")
    ranks = []
    for result in space.infer_many(rows, "dep_additive"):
        cosines = unit(space.vectors) @ result.vector
        ranks.append((cosines >= cosines[space.row(result.word)]).sum())
    assert metrics(out)["dep_additive/definitions/mrr"] == pytest.approx(
        np.mean(1 / np.array(ranks))
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pairs", None, "benchmark.pairs.path is not set"),
        ("pairs", "", "holds no pair"),
        ("pairs", "dog cat 1\ndog bus high\n", "line 2: expected two words, and a rating"),
        ("pairs", "dog cat 1\ndog bus inf\n", "line 2"),
        ("definitions", "dog\tA pet.\ncat\n", "line 2: expected two cells"),
        ("definitions", 'dog,"A pet.\n', "quotation marks"),
    ],
)
def test_a_bad_file_is_refused_before_training(small, tmp_path, name, text, message):
    (file := tmp_path / ("mine.csv" if "," in (text or "") else "mine.txt")).write_text(text or "")
    path = [] if text is None else [f"benchmark.{name}.path={file}"]
    assert message in refusal("train", *small, f"benchmark={name}", *path, f"out={tmp_path / 'o'}")
    assert not (tmp_path / "o" / "checkpoints").exists()
