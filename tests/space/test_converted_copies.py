"""The cache's copy of another tool's vectors follows their content, and so do its fits."""

import os
import shutil

import numpy as np
import pytest
import spacy
from conftest import write

import fsldep
from fsldep.core.locations import cache_folder, cache_key
from fsldep.space import Fit, FitFolder
from fsldep.space.formats import copies


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["file", "pipeline"])
def source(request, tmp_path):
    if request.param == "file":
        return write(tmp_path / "v.txt", "cat 1 0\ndog 0 1\n")
    nlp = spacy.blank("xx")
    nlp.vocab.set_vector("cat", np.array([1, 0], np.float32))
    nlp.vocab.set_vector("dog", np.array([0, 1], np.float32))
    nlp.to_disk(tmp_path / "pipeline")
    return tmp_path / "pipeline"


def table_of(source):
    return source / "vocab" / "vectors" if source.is_dir() else source


def add_fit(folder):
    FitFolder(folder).save("alacarte", Fit("alacarte", {}, 0, "", [], np.zeros(1), {}))


def touch(source):
    table = table_of(source)
    table.chmod(0o600)
    os.utime(table, ns=(0, table.stat().st_mtime_ns + 10**9))


def change_unseen(path, old, new):
    """Change a file's content, but neither its size nor its time of modification."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def leave_released_copy(source, *ending, language="xx"):
    """Empty the cache but for a copy with a fit, under the name that a released fsldep gave it."""

    def stamp(path):
        status = path.stat()
        return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    if source.is_dir():
        key = [f"{language}_pipeline-0.0.0", [*map(stamp, sorted(source.glob("vocab/*")))], None]
    else:
        key = [stamp(source), None, "en"]
    kept = shutil.move(fsldep.load(source).folder, source.parent / "kept")
    shutil.rmtree(cache_folder())
    folder = shutil.copytree(kept, cache_folder() / "spaces" / cache_key([*key, *ending]))
    add_fit(folder)
    return folder


def test_touched_vectors_keep_their_copy_and_its_fits(source, monkeypatch):
    add_fit(folder := fsldep.load(source).folder)
    touch(source)
    space = fsldep.load(source)
    assert (space.folder, list(space.fits)) == (folder, ["alacarte"])
    monkeypatch.setattr(copies, "hash_file", lambda _: pytest.fail("read again"))
    assert fsldep.load(source).folder == folder


def test_changed_vectors_get_a_new_copy_without_the_fits(source):
    leave_released_copy(source, "counts 2")
    assert fsldep.load(source).fits
    one, two = (np.float32(n).tobytes() if source.is_dir() else b"%d" % n for n in (1, 2))
    change_unseen(table_of(source), one, two)
    space = fsldep.load(source)
    assert space.vectors.max() == 2 and not space.fits


def test_a_changed_array_beside_gensims_file_gets_a_new_copy(tmp_path):
    from gensim.models import KeyedVectors

    keyed, path = KeyedVectors(2), tmp_path / "v.kv"
    keyed.add_vectors(["cat", "dog"], np.eye(2))
    keyed.save(str(path), separately=["vectors"])
    fsldep.load(path, allow_pickle=True)
    np.save(tmp_path / "v.kv.vectors.npy", 2 * keyed.vectors)
    assert fsldep.load(path, allow_pickle=True).vectors.max() == 2


@pytest.mark.parametrize("ending", [[], ["counts 2"]], ids=["first release", "later"])
def test_a_released_copy_with_a_fit_is_found_and_then_outlasts_a_touch(source, ending):
    folder = leave_released_copy(source, *ending)
    assert fsldep.load(source).folder == folder
    touch(source)
    assert fsldep.load(source).folder == folder


def test_a_released_fit_is_found_if_the_vectors_were_touched_before_the_upgrade(source):
    leave_released_copy(source, "counts 2")
    touch(source)
    assert list(fsldep.load(source).fits) == ["alacarte"]


def test_a_released_fit_is_not_given_to_other_vectors(tmp_path):
    leave_released_copy(path := write(tmp_path / "v.txt", "cat 1 0\ndog 0 1\n"), "counts 2")
    change_unseen(path, b"1", b"2")
    assert not fsldep.load(path).fits


def test_a_first_releases_copy_without_a_fit_is_converted_again(tmp_path):
    folder = leave_released_copy(path := write(tmp_path / "v.txt", "cat 1 0\ndog 0 1\n"))
    shutil.rmtree(folder / "methods")
    assert fsldep.load(path).folder != folder


def test_a_deleted_copy_is_made_again(source):
    shutil.rmtree(fsldep.load(source).folder)
    assert fsldep.load(source).vectors.shape == (2, 2)


@pytest.fixture
def german(tmp_path):
    nlp = spacy.blank("de")
    for at, word in enumerate(["Hausarzt", "und", "hausarzt"]):
        nlp.vocab.set_vector(word, np.array([1, at], np.float32))
    nlp.to_disk(tmp_path / "pipeline")
    return tmp_path / "pipeline"


def test_a_pipeline_of_another_language_keeps_its_own_order(german):
    vocabulary = fsldep.load(german).vocabulary
    assert vocabulary.words == ["Hausarzt", "und", "hausarzt"]
    assert (np.diff(vocabulary.counts) < 0).all()


def test_its_released_copy_stays_for_unfinished_runs_until_it_is_deleted(german, caplog):
    folder = leave_released_copy(german, "counts 2", language="de")
    shutil.rmtree(folder / "methods")
    assert fsldep.load(german).folder == folder
    assert f"Delete {folder}" in caplog.text
    shutil.rmtree(folder)
    caplog.clear()
    assert fsldep.load(german).folder != folder
    assert "Delete" not in caplog.text
