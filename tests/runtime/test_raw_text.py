"""Runs from raw text, which parse only what they read, and only when they need it."""

import shutil
import sys

import numpy as np
import pytest
import torch
import toy
from conftest import PARSER, config, metrics, prepared, quickly, refusal, run
from lightning import Trainer
from test_resume import Killed, kill, same_vectors, stop_in

import fsldep
from fsldep import FsldepError
from fsldep.core.progress import Forecast
from fsldep.core.sentence import UNPARSED
from fsldep.corpus.prepare import add_parses
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.sources import read_corpus
from fsldep.corpus.store import Store
from fsldep.corpus.workers import Workers
from fsldep.evaluation import callback
from fsldep.evaluation.benchmarks import ContextualRareWords, Split, crw
from fsldep.evaluation.record import Record
from fsldep.models import DependencyMatrix, SkipGram, TripleDataModule
from fsldep.parsing.interface import find_parser
from fsldep.parsing.locations import FAST
from fsldep.runtime.corpus import CorpusPlan


@pytest.fixture
def text(tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "text.txt"
    path.write_text("\n".join(" ".join(each.words) for each in toy.sentences(800)))
    return path


@pytest.fixture
def app(small, text, tmp_path):
    shrunk = ["data.block_tokens=2000", "data.heldout_words=12", "data.workers=1"]
    places = [f"data.path={text}", f"out={tmp_path / 'run'}"]
    return ["train", *small, *shrunk, *places, "model=skipgram", "benchmark=[heldout]"]


def stores(tmp_path):
    found = (Store(path.parent) for path in tmp_path.glob("cache/corpora/*/store.json"))
    return sorted(found, key=lambda store: store.is_parsed)


def all_words(store):
    return [each.words for shard in store.shards for each in shard]


def test_skipgram_parses_only_its_held_out_sentences(app, tmp_path):
    run(*app)
    (store,) = stores(tmp_path)
    assert not store.is_parsed
    assert all_words(store) == [each.words for each in toy.sentences(800)]
    space = fsldep.load(tmp_path / "run")
    assert {"det", "nsubj"} < {*space.heldout.sentences.labels}
    assert UNPARSED not in space.labels and "nsubj" in space.labels  # which refuse another scheme
    scores = metrics(tmp_path / "run")
    assert scores["dep_additive/heldout/1/mrr"] != scores["additive/heldout/1/mrr"]
    assert space.infer("wug", ["The furry wug chases a cat."]).status == "ok"
    assert next(read_corpus(store.folder, None)) == " ".join(toy.sentences(1)[0].words)


@pytest.mark.parametrize(("method", "parses"), [("alacarte", False), ("dep_alacarte", True)])
@pytest.mark.parametrize("names_corpus", [False, True])
def test_a_later_fit_adds_the_parses_that_it_reads(
    app, text, tmp_path, method, parses, names_corpus
):
    run(*app)
    fit = [*quickly(method, epochs=1), "benchmark=[heldout]", "data.workers=1"]
    fit += ["data=files", f"data.path={text}"] if names_corpus else []
    run("evaluate", f"space={tmp_path / 'run'}", *fit, f"out={tmp_path / 'fit'}")
    first, *more = stores(tmp_path)
    space = fsldep.load(tmp_path / "run")
    assert [store.is_parsed for store in more] == [True] * parses
    assert space.fits[method].corpus == space.corpus  # so its held-out sentences were recognised
    for parsed in more:
        assert all_words(parsed) == all_words(first)
        assert "nsubj" in space.fits[method].labels


def test_a_store_that_is_named_gains_parses_for_a_model_that_reads_them(app, text, tmp_path):
    run("prepare", "data=files", f"data.path={text}", "data.parse=false")
    (store,) = stores(tmp_path)
    named = [*app, "model=depmatrix", f"data.path={store.folder}", "resume=true"]
    stop_in(3, kill, [*named, "checkpoint.steps=1"])
    run(*named)
    assert "nsubj" in fsldep.load(tmp_path / "run").labels
    assert [each.fingerprint for each in stores(tmp_path)] == [store.fingerprint] * 2


def test_the_settings_choose_the_store_whatever_the_cache_holds(app, text, tmp_path):
    corpus = fsldep.prepare(text, overrides=["data.workers=1"])
    run(*app)
    run(*app, "data.parse=true", f"out={tmp_path / 'parsed'}")
    unparsed, parsed = stores(tmp_path)
    assert fsldep.load(tmp_path / "run").corpus == unparsed.fingerprint
    assert fsldep.load(tmp_path / "parsed").corpus == parsed.fingerprint
    assert unparsed.fingerprint in corpus.store.fingerprints  # so a fit knows that text as seen


def test_a_fit_makes_a_spaces_own_store_again(app, text, tmp_path):
    run(*app)
    shutil.rmtree(tmp_path / "cache" / "corpora")
    space = fsldep.load(tmp_path / "run")
    assert space.fit(text, "alacarte").fits["alacarte"].corpus == space.corpus


def test_the_fast_parser_gives_all_models_the_same_held_out_sentences(app, tmp_path):
    for model in ("skipgram", "depmatrix"):
        run(*app, "data.parser=fast", f"model={model}", f"out={tmp_path / model}")
    first, second = (fsldep.load(tmp_path / model) for model in ("skipgram", "depmatrix"))
    assert first.corpus != second.corpus
    assert list(first.heldout.sentences) == list(second.heldout.sentences) != []


@pytest.mark.parametrize("parser", [PARSER, "fast"])
def test_parsing_is_forecast_also_when_it_goes_on(text, monkeypatch, parser):
    shares, advice = [], set()

    def update(forecast, share):
        shares.append(share)
        advice.add(forecast.advice)
        if len(shares) == 2:
            kill()

    monkeypatch.setattr("fsldep.corpus.readers.PIECE_CHARACTERS", len(text.read_text()) / 4)
    monkeypatch.setattr(Forecast, "update", update)
    with pytest.raises(Killed):
        prepared(text, parser=parser)
    prepared(text, parser=parser)
    assert shares == [0.25, 0.5, 0.75, 1]
    assert ("data.parser=fast" in advice.pop()) == (parser == PARSER)


@pytest.mark.parametrize("parse", ["false", "true"])
def test_a_killed_run_keeps_to_its_kind_of_store(app, text, tmp_path, parse):
    run(*app, f"data.parse={parse}", f"out={tmp_path / 'whole'}")
    stop_in(3, kill, [*app, f"data.parse={parse}", "checkpoint.steps=1"])
    shutil.rmtree(tmp_path / "cache" / "corpora")
    other = {"true": "false", "false": "true"}[parse]
    run("prepare", "data=files", f"data.path={text}", "data.workers=1", f"data.parse={other}")
    run(*app, "resume=true")
    assert same_vectors(tmp_path / "run", tmp_path / "whole")
    assert fsldep.load(tmp_path / "run").corpus == fsldep.load(tmp_path / "whole").corpus


def test_a_model_that_reads_parses_refuses_a_corpus_without_them(text):
    class OwnFeed(SkipGram):
        def make_feed(self, corpus):
            return super().make_feed(corpus)

    corpus = fsldep.prepare(text, overrides=["data.parse=false", "data.heldout_words=0"])
    for model in (DependencyMatrix(), OwnFeed()):
        with pytest.raises(FsldepError, match="needs parses"):
            Trainer(logger=False).fit(model, datamodule=TripleDataModule(corpus))


@pytest.fixture
def crw_loads(tmp_path, monkeypatch):
    """For each loading of CRW, whether the run's vectors were saved by then."""
    loads, load = [], ContextualRareWords.load

    def note(*arguments):
        loads.append((tmp_path / "run" / "space").exists())
        return load(*arguments)

    monkeypatch.setattr(crw, "_FEW_SENTENCES", 0)
    monkeypatch.setattr(ContextualRareWords, "load", note)
    return loads


def test_crw_is_parsed_after_the_vectors_are_saved_unless_that_is_done(app, tmp_path, crw_loads):
    app += ["benchmark=[dn,crw]"]
    run(*app)
    assert crw_loads == [True, True]
    first = metrics(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    run(*app)
    assert crw_loads[2:] == [False, False]
    assert first == metrics(tmp_path / "run")
    assert {"additive/crw/1", "dev/additive/mean", "coverage/crw"} < first.keys()


@pytest.mark.parametrize("cause", ["a callback", "a long run"])
def test_crw_is_not_left_for_later_where_its_curves_count(app, crw_loads, monkeypatch, cause):
    if cause == "a callback":
        app += ["callbacks=early_stopping", "callbacks.early_stopping.monitor=dev/additive/crw/1"]
    else:
        monkeypatch.setattr(callback, "_POSTPONED_SECONDS", 0)
    run(*app, "benchmark=[crw]")
    assert crw_loads == [False, False]


def test_a_run_killed_while_it_parses_crw_has_its_vectors_and_goes_on(app, tmp_path, monkeypatch):
    app += ["benchmark=[crw]", "resume=true"]
    monkeypatch.setattr(crw, "_FEW_SENTENCES", 0)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(ContextualRareWords, "load", lambda *_: kill())
        run(*app)
    saved = fsldep.load(tmp_path / "run").vectors.copy()
    run(*app)
    assert np.array_equal(fsldep.load(tmp_path / "run").vectors, saved)
    assert "additive/crw/1" in metrics(tmp_path / "run")


def test_too_large_a_pool_for_crw_is_refused_before_training(app, tmp_path):
    assert "not 99" in refusal(*app, "benchmark=[crw]", "evaluation.crw_sentences=99")
    assert not (tmp_path / "run" / "checkpoints").exists()


@pytest.mark.parametrize(
    ("settings", "has_cupy", "gpus"),
    [
        ({"parser": "fast"}, False, [2, 3]),
        ({"parser": PARSER}, True, [2, 3]),
        ({"parser": PARSER}, False, []),
        ({"parser": "fast", "gpus": 0}, True, []),
        ({"parser": "fast", "gpus": 1}, True, [0]),
        ({"parser": "fast", "scheduler": "tcp://127.0.0.1:9"}, True, []),
    ],
)
def test_a_run_parses_on_its_own_gpus_if_the_parser_can(monkeypatch, settings, has_cupy, gpus):
    monkeypatch.setattr("thinc.compat.has_cupy_gpu", has_cupy)
    devices = [torch.device("cuda", 2), torch.device("cuda", 3)]
    assert [*CorpusPlan(DataSettings(**settings), devices).workers.gpus] == gpus
    assert not CorpusPlan(DataSettings(parser="fast"), [torch.device("cpu")]).workers.gpus


def test_a_gpu_node_without_spacy_leaves_parsing_to_the_cores(monkeypatch):
    monkeypatch.setitem(sys.modules, "thinc.compat", None)
    assert not CorpusPlan(DataSettings(parser=PARSER), [torch.device("cuda", 0)]).workers.gpus


@pytest.mark.parametrize(("parser", "gpus"), [("fast", [1]), (PARSER, [])])
def test_many_texts_go_to_the_gpus_that_their_own_parser_can_use(text, monkeypatch, parser, gpus):
    asked = []

    def refuse(workers, jobs):
        asked.append([*workers.gpus])
        kill()

    store = prepared(text, parser=parser, parse=False)
    monkeypatch.setattr(Workers, "run", refuse)
    monkeypatch.setattr("fsldep.uses.parsing._JOB_TEXTS", 1)
    split = Split(None, find_parser(parser), None, gpus=[1])
    with pytest.raises(Killed):
        split.contexts("some", ["A wug.", "The wug."], ["wug", "wug"])
    with pytest.raises(Killed):
        add_parses(store, parser, Workers(gpus=[1]))
    assert asked == [gpus, gpus]


def test_raw_text_gets_the_fast_parser_and_a_parsed_corpus_keeps_spacy(app, toy_file, tmp_path):
    (tmp_path / "texts").mkdir()
    shutil.copy(tmp_path / "text.txt", tmp_path / "texts")
    run(*app, f"data.path={tmp_path / 'texts'}")
    assert (tmp_path / "run" / "run.log").read_text().count("Reading 1 file(s)") == 1
    run(*app, f"data.path={toy_file}", f"out={tmp_path / 'parsed'}")
    assert fsldep.load(tmp_path / "run").parser == FAST
    assert fsldep.load(tmp_path / "parsed").parser == PARSER
    assert config("data=wiki38m").data.parser == PARSER


@pytest.mark.parametrize(("source", "parser"), [("fast", FAST), (PARSER, PARSER)])
def test_kept_fits_get_the_kind_of_parser_that_they_had(app, tmp_path, source, parser):
    run(*app, f"data.parser={source}", f"out={tmp_path / 'source'}")
    kept = [f"pretrained.vectors={tmp_path / 'source'}", "pretrained.freeze=true"]
    run(*app, "model=depmatrix", *kept, "pretrained.keep=true")
    assert fsldep.load(tmp_path / "run").parser == parser


def test_a_run_that_was_killed_while_parsing_keeps_its_parser(app, tmp_path, monkeypatch):
    app += ["model=depmatrix", "resume=true"]
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Forecast, "update", lambda *_: kill())
        run(*app, f"data.parser={PARSER}")
    run(*app)
    assert [store.parser for store in stores(tmp_path)] == [PARSER]


def test_a_cut_config_does_not_stop_a_resumed_run(app, tmp_path):
    stop_in(3, kill, [*app, "checkpoint.steps=1"])
    with pytest.raises(FsldepError, match="resume=true"):
        fsldep.load(tmp_path / "run")
    (tmp_path / "run" / "config.yaml").write_text("data: {parser")
    run(*app, "resume=true")
    assert metrics(tmp_path / "run")


def test_spacy_teaches_from_a_store_of_the_fast_parser(text, tmp_path, monkeypatch):
    teachers = []

    def note(plan, teacher, *_):
        teachers.append(teacher)
        kill()

    monkeypatch.setattr("fsldep.runtime.parser_training._write_treebank", note)
    with pytest.raises(Killed):
        run("distil", f"data.path={prepared(text, parser='fast').folder}", f"out={tmp_path / 'a'}")
    assert teachers == [PARSER]


def test_a_resumed_run_keeps_its_parser_when_none_is_named(app, tmp_path):
    app += ["model=depmatrix", "checkpoint.steps=1", "resume=true"]
    run(*app, f"data.parser={PARSER}", f"out={tmp_path / 'whole'}")
    stop_in(3, kill, [*app, f"data.parser={PARSER}"])
    stop_in(4, kill, app)
    assert "the corpus has changed" in refusal(*app, "data.parser=fast")
    run(*app)
    assert fsldep.load(tmp_path / "run").parser == PARSER
    assert same_vectors(tmp_path / "run", tmp_path / "whole")


def test_a_parser_that_failed_at_the_start_is_not_kept(app, tmp_path):
    assert "not installed" in refusal(*app, "data.parser=en_mistyped", "resume=true")
    run(*app, "resume=true")
    assert fsldep.load(tmp_path / "run").parser == FAST


def test_a_report_pools_runs_by_the_parser_that_they_used(app, tmp_path):
    settings = []
    for parser in ("null", "fast", PARSER):
        run(*app, f"data.parser={parser}", f"out={tmp_path / parser}")
        settings.append(Record.load(tmp_path / parser).settings["data"])
    assert settings[0] == settings[1] != settings[2]
    assert "parser" not in settings[2]  # as in the records of the last release


def test_raw_text_in_another_language_needs_a_parser(app, toy_file, tmp_path):
    assert "default parser is for English" in refusal(*app, "data.language=de")
    assert not stores(tmp_path)
    for allowed in (["data.parser=fast"], [f"data.path={toy_file}"], ["data.language=en-GB"]):
        run("prepare", *app[1:], "data.language=de", *allowed)
    assert len(stores(tmp_path)) == 3
