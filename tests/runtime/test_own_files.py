"""A run neither harms nor reads what is not its own."""

import json
import logging
import shutil
import sys

import pytest
import spacy
import toy
from conftest import PARSER, ROOT, command, files_in, prepared, refusal, run, write

import fsldep
from fsldep import FsldepError
from fsldep.parsing.interface import find_parser
from fsldep.runtime.folder import make_folder

TREES = toy.to_conllu(toy.corpus(300))


@pytest.fixture
def brief(small):
    return [*small, "trainer.max_steps=1", "evaluation.benchmarks=[]"]


@pytest.mark.parametrize(
    "name",
    ["config.yaml", "logs/metrics.csv", "run.log", "checkpoints/last.ckpt", "multirun.yaml", "0/a"],
)
@pytest.mark.parametrize("more", [[], ["resume=true"], ["-m"]])
def test_a_folder_with_a_users_file_is_refused_and_left_as_it_was(brief, tmp_path, name, more):
    write(tmp_path / name, "seed: 1\n")
    before = files_in(tmp_path)
    assert str(tmp_path / name) in refusal("train", *more, *brief, f"out={tmp_path}")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("app", ["evaluate", "train_parser", "distil"])
def test_every_kind_of_run_refuses_it_even_with_a_copy_of_a_runs_config(app, runs, tmp_path):
    shutil.copy(runs["skipgram"] / "config.yaml", tmp_path)
    assert "not from a run" in refusal(app, f"out={tmp_path}")
    with pytest.raises(FsldepError, match="not from a run"):
        fsldep.evaluate(runs["skipgram"], out=tmp_path)


def test_a_failed_start_hidden_files_and_later_notes_do_not_spoil_a_folder(brief, tmp_path):
    write(tmp_path / ".DS_Store")
    assert "does not exist" in refusal("train", *brief, "data.path=gone", f"out={tmp_path}")
    run("train", *brief, f"out={tmp_path}")
    notes = write(tmp_path / "notes.txt", "mine")
    run("train", *brief, "trainer.max_steps=2", "resume=true", f"out={tmp_path}")
    assert notes.read_text() == "mine" and (tmp_path / "earlier").is_dir()


def test_a_finished_optuna_sweep_is_ours(runs, tmp_path):
    shutil.copytree(runs["skipgram"], tmp_path / "0")
    write(tmp_path / "optimization_results.yaml")
    assert make_folder(tmp_path) == tmp_path


@pytest.mark.parametrize("out", [["out="], ["out=null"], ["out=' '"], ["-m", "out="]])
def test_an_empty_out_is_refused(brief, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "out is empty" in refusal("train", *out, *brief)
    with pytest.raises(FsldepError, match="out is empty"):
        fsldep.train(out="")
    assert not list(tmp_path.iterdir())


def test_a_tilde_is_the_home_folder(brief, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run("train", *brief, "out='~/x'")
    run("train", "-m", *brief, "out='~/y'")
    write(tmp_path / "home" / "in.tsv", "wug\tThe wug bites a cat.")
    command("infer", "~/y/0", "--input", "~/in.tsv")
    command("infer", "~/x", "wug", "The wug bites a cat.", "--picture=~/why.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert (tmp_path / "home" / "why.svg").exists()


def test_a_report_replaces_only_an_earlier_report(runs, tmp_path):
    for _ in range(2):
        command("report", runs["skipgram"], "--out", tmp_path / "ours")
    for name in ("report.md", "crw.png"):
        mine = write(tmp_path / name[:3] / name, "# Report\n\nMine")
        with pytest.raises(SystemExit, match="not from an earlier report"):
            command("report", runs["skipgram"], "--out", mine.parent)
        assert [*files_in(mine.parent).values()] == [b"# Report\n\nMine"]


def test_a_run_within_its_corpus_reads_nothing_that_we_wrote(brief, runs, tmp_path, monkeypatch):
    write(tmp_path / "trees.conllu", TREES)
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    shutil.copytree(ROOT / "tests" / "released" / "finished", tmp_path / "old")
    fsldep.load(runs["skipgram"]).save(tmp_path / "extended")
    for out in ("runs/a", "runs/b"):
        run("train", *brief, f"data.path={tmp_path}", "data.min_count=1", f"out={tmp_path / out}")
        assert set(fsldep.load(tmp_path / out).words) <= set(TREES.lower().split())
    assert len(list(tmp_path.glob("cache/corpora/*/store.json"))) == 1


def test_a_treebanks_folder_gives_only_its_trees_and_says_so(tmp_path, caplog):
    write(tmp_path / "xx_a-ud-dev.conllu", TREES)
    others = ["README.md", "LICENSE.txt", "stats.xml", "eval.log", "xx_a-ud-dev.txt"]
    for name in [*others, "not-to-release/a.conllu", "Thumbs.db", "~$a.xlsx", "__MACOSX/a"]:
        write(tmp_path / name, "Some words.")
    with caplog.at_level(logging.INFO, "fsldep"):
        assert prepared(tmp_path).sentence_count == 300
    read, passed = caplog.text.split("Passing over")
    assert "xx_a-ud-dev.conllu" in read and all(name in passed for name in others)
    write(tmp_path / "license_12.txt", "A licence is granted.")
    assert prepared(tmp_path).sentence_count == 301
    assert prepared(tmp_path / "README.md").sentence_count == 1


@pytest.mark.parametrize("with_folder", [False, True])
def test_a_space_cannot_name_a_package_to_import(runs, tmp_path, monkeypatch, with_folder):
    write(tmp_path / "site" / "trap.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    write(tmp_path / "site" / "trap-1.0.dist-info" / "METADATA", "Name: trap\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    if with_folder:
        write(tmp_path / "trap" / "meta.json", '{"lang": "en", "name": "x", "version": "1"}')
    manifest = shutil.copytree(runs["skipgram"] / "space", tmp_path / "space") / "space.json"
    write(manifest, json.dumps(json.loads(manifest.read_text()) | {"parser": "trap"}))
    with pytest.raises(FsldepError, match="trap"):
        fsldep.load(tmp_path).infer("wug", "A wug bites.")
    with pytest.raises(FsldepError, match="trap"):
        fsldep.load("spacy:trap")
    assert not (tmp_path / "ran").exists() and "trap" not in sys.modules


def test_a_folder_does_not_shadow_an_installed_pipeline(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nlp = spacy.blank("fr")
    nlp.vocab.set_vector("chat", fsldep.load(runs["skipgram"]).vectors[0])
    nlp.to_disk(PARSER)
    with pytest.raises(FsldepError, match=f"{PARSER} has no table"):
        fsldep.load(f"spacy:{PARSER}")
    assert find_parser(PARSER).language() == "en"
    assert fsldep.load(f"spacy:./{PARSER}").words == fsldep.load(PARSER).words == ["chat"]
