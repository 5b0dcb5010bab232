"""A store that older text rules read is prepared again, and stays for what was trained on it."""

import logging
import shutil
from functools import partial
from pathlib import Path

import pytest
import toy
from conftest import files_in, prepared, run, write

import fsldep
from fsldep import FsldepError
from fsldep.core.files import hash_file, read_json, write_json
from fsldep.core.locations import cache_key
from fsldep.core.text import TEXT_RULES
from fsldep.corpus import prepare
from fsldep.corpus.formats import conllu
from fsldep.corpus.store import Store, Writer, read_text_rules, store_folder

RELEASED = Path(__file__).parents[1] / "formats" / "1" / "optional" / "store"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    return write(tmp_path / "corpus.conllu", toy.to_conllu(toy.sentences(400)))


def make_released(store):
    """Make a store look as the releases wrote it, which recorded no text rules."""
    manifest = read_json(store.folder / "store.json")
    del manifest["text_rules"]
    write_json(store.folder / "store.json", manifest)
    return store


def approve_only(store):
    """Make the `approve` of a run that began with this store."""

    def approve(fingerprint):
        if fingerprint != store.fingerprint:
            raise FsldepError(f"the corpus has changed to {fingerprint}")

    return approve


def test_a_first_store_has_the_released_fingerprint_and_records_its_rules(corpus):
    store = prepared(corpus)
    assert store.fingerprint == Store(RELEASED).fingerprint
    assert read_text_rules(store.folder) == TEXT_RULES


def test_a_released_store_is_kept_and_the_corpus_is_prepared_again_once(corpus, caplog):
    old = shutil.copytree(RELEASED, store_folder(Store(RELEASED).fingerprint))
    before = files_in(old)
    with caplog.at_level(logging.INFO, "fsldep"):
        new = prepared(corpus)
    assert "older text rules" in caplog.text
    assert new.folder != old
    assert old.name in new.fingerprints  # so that what was fitted on it is not fitted again
    assert new.folder == store_folder(new.fingerprint)
    assert read_text_rules(new.folder) == TEXT_RULES
    assert files_in(old) == before
    assert prepared(old).folder == old

    shutil.rmtree(old)
    assert prepared(corpus).folder == new.folder


def test_raising_the_number_is_enough_and_every_earlier_store_can_be_resumed(corpus, monkeypatch):
    stores = [make_released(prepared(corpus)), prepared(corpus)]
    monkeypatch.setattr(prepare, "TEXT_RULES", TEXT_RULES + 1)
    stores.append(prepared(corpus))
    assert [read_text_rules(each.folder) for each in stores] == [None, TEXT_RULES, TEXT_RULES + 1]
    for store in stores:
        assert prepared(corpus, approve=approve_only(store)).folder == store.folder
        assert prepared(corpus, prefer=store.fingerprint).folder == store.folder


def test_another_corpus_gets_no_earlier_store(corpus):
    old = make_released(prepared(corpus))
    write(corpus, toy.to_conllu(toy.sentences(3)))
    with pytest.raises(FsldepError, match="the corpus has changed"):
        prepared(corpus, approve=approve_only(old))
    assert prepared(corpus, prefer=old.fingerprint).sentence_count == 3


def test_a_run_resumes_on_a_machine_whose_cache_is_empty(corpus, tmp_path, monkeypatch):
    stores = [make_released(prepared(corpus)), prepared(corpus)]
    for store in stores:
        monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / store.fingerprint))
        assert prepared(corpus, approve=approve_only(store)).fingerprint == store.fingerprint


def test_the_first_release_had_another_key_for_short_lines_of_chinese(corpus):
    settings = {"language": "zh", "min_words": 2}
    checksum = hash_file(corpus)
    first_key = [1, [(checksum, "conllu")], "utf-8", "en_core_web_sm", None, "zh"]
    folder = shutil.copytree(RELEASED, store_folder(cache_key(first_key)))
    write_json(
        folder / "store.json", read_json(folder / "store.json") | {"fingerprint": folder.name}
    )
    assert prepared(corpus, **settings).folder != folder
    assert prepared(corpus, **settings, approve=approve_only(Store(folder))).folder == folder


def test_unfinished_work_by_older_rules_is_not_continued(corpus, monkeypatch):
    def stop(*arguments, **description):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "finish", stop)
        with pytest.raises(KeyboardInterrupt):
            prepared(corpus)
    read = conllu.read
    monkeypatch.setattr(prepare, "TEXT_RULES", TEXT_RULES + 1)
    monkeypatch.setattr(conllu, "read", lambda *piece: read(*piece).first(1))
    assert prepared(corpus).sentence_count == 1


def test_the_first_part_of_a_store_has_that_stores_rules(corpus):
    new = prepared(corpus)
    assert new.fingerprint == Store(RELEASED).fingerprint
    parts = [prepared(folder, max_tokens=100) for folder in (RELEASED, new.folder)]
    assert [read_text_rules(part.folder) for part in parts] == [None, TEXT_RULES]


def test_a_stopped_run_resumes_on_its_old_store_and_its_space_finds_it(corpus, small, tmp_path):
    settings = [*small, f"data.path={corpus}", "evaluation.benchmarks=[]"]
    train = partial(run, "train", *settings, "resume=true")
    train("trainer.max_epochs=1", f"out={tmp_path / 'stopped'}")
    old = make_released(prepared(corpus))
    train(f"out={tmp_path / 'new'}")
    train(f"out={tmp_path / 'stopped'}")
    assert fsldep.load(tmp_path / "new").corpus == prepared(corpus).fingerprint != old.fingerprint
    assert store_folder(fsldep.load(tmp_path / "stopped").corpus) == old.folder
