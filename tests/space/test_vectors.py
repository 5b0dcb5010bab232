"""Other tools' vectors, read and written. The real libraries write and read the other side."""

import gzip
import json
import tracemalloc

import numpy as np
import pytest
import spacy
import toy
from conftest import LEARNED, METHODS, SMALL_CRW, command, metrics, quickly, run, space_of
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from spacy.vectors import Vectors

import fsldep
from fsldep.space.formats import word2vec

WORDS = ["the", "café", "<script>", "=1+1", "don't", "a\xa0b"]
VECTORS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
SPACE = fsldep.Space.of(space_of(dict(zip(WORDS, VECTORS, strict=True))))


def written(folder, text, name="vectors.txt"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def keyed():
    vectors = KeyedVectors(3)
    vectors.add_vectors(WORDS, VECTORS)
    return vectors


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kind", [{}, {"binary": True}, {"write_header": False}])
def test_word2vec_and_glove_load_without_a_flag(tmp_path, kind, zipped):
    path = tmp_path / ("vectors.gz" if zipped else "vectors")
    keyed().save_word2vec_format(str(path), **kind)
    space = fsldep.load(path)
    assert space.words == WORDS
    assert np.array_equal(space.vectors, VECTORS)
    assert (np.diff(space.vocabulary.counts) < 0).all()


@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz"])
def test_fasttexts_bin_loads_with_its_true_counts(tmp_path, name):
    model = FastText([["a", "a", "a", "bee"]] * 9, vector_size=4, min_count=1, bucket=10, epochs=1)
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "wb") as file:
        save_facebook_model(model, file)
    space = fsldep.load(tmp_path / name)
    assert dict(zip(space.words, space.vocabulary.counts, strict=True)) == {"a": 27, "bee": 9}
    assert space.vectors == pytest.approx(model.wv[space.words], abs=1e-6)


def test_gensims_pickle_is_opt_in_and_its_made_up_counts_are_not_believed(tmp_path):
    keyed().save_word2vec_format(text := str(tmp_path / "v.txt"))
    KeyedVectors.load_word2vec_format(text).save(str(tmp_path / "v.kv"))
    space = fsldep.load(tmp_path / "v.kv", allow_pickle=True)
    assert np.array_equal(space.vectors, VECTORS)
    assert np.array_equal(space.vocabulary.counts, fsldep.load(text).vocabulary.counts)
    with pytest.raises(fsldep.FsldepError, match="can run any code"):
        fsldep.load(tmp_path / "v.kv")


@pytest.mark.parametrize(
    "text",
    [
        "1 1 0\n. . . 0 1\ncafé 1 1\n",
        "\ufeff3 2\r\n\r\n1 1 0 \r\n. . . 0 1\r\ncafe\u0301 1 1",
        "\n1\t1\t0\n. . .\t0\t1\ncafé  1.0  1E0\n\n",
    ],
)
def test_files_as_people_save_them_and_keys_with_spaces(tmp_path, text):
    space = fsldep.load(written(tmp_path, text))
    assert space.words == ["1", ". . .", "café"]
    assert space.vectors.tolist() == [[1, 0], [0, 1], [1, 1]]


def test_the_first_duplicate_wins_with_a_warning_and_a_zero_row_is_unknown(tmp_path, caplog):
    space = fsldep.load(written(tmp_path, "a 1 0\nb 0 0\na 0 1\n"))
    assert (space.words, space.vectors.tolist()) == (["a"], [[1, 0]])
    assert "repeats 1 key(s), such as 'a'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 3\na 1 0 0\nb 7\n", "vectors.txt, line 3: expected a key and 3 numbers"),
        ("a 1 0\nb 1 0 5\n", "vectors.txt, line 2: expected a key and 2 numbers"),
        ("1 2\na 1 0\nb 0 1\n", "line 3: the header says only 1"),
        ("3 2\na 1 0\n", "line 1: the header says 3 rows, not 1"),
        ("a 1 0\nb nan 1\n", "line 2: the vector holds NaN"),
        ("a b c\n", "not a vector file"),
        ("1 999999999\n", "not a vector file"),
        ("", "holds no vectors"),
        (b"2 1\na \0\0\x80?b \0\0", "row 2 of 2: the file is cut"),
        (b"1 1\na \0\0\x80?b \0\0\x80?", "row 2: the header says only 1"),
        (gzip.compress(b"a 1 0\n" * 9, mtime=0)[:-9], "Could not read"),
    ],
)
def test_a_broken_file_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(fsldep.FsldepError, match=message):
        fsldep.load(written(tmp_path, text))


def test_a_limit_never_reads_further(tmp_path):
    assert fsldep.load(written(tmp_path, "3 1\na 1\nb 2\nbroken\n"), limit=2).words == ["a", "b"]


def test_a_file_is_converted_once_then_mapped_and_again_if_it_changes(tmp_path, monkeypatch):
    row = " 1" * 2000
    path = written(tmp_path, "".join(f"w{i}{row}\n" for i in range(2500)))
    first = fsldep.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(word2vec, "read_text", lambda *_: pytest.fail("read again"))
        tracemalloc.start()
        assert len(fsldep.load(path).neighbours("w1")) == 10
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < first.vectors.nbytes / 4
    assert fsldep.load(written(tmp_path, "new 1\n")).words == ["new"]


def test_a_cased_file_finds_a_word_as_written_or_else_in_lower_case(tmp_path):
    space = fsldep.load(written(tmp_path, "the 1 0\nBill 0 1\nbill 1 1\n"))
    assert space.vocabulary.ids(["The", "Bill", "BILL"]).tolist() == [0, 1, 2]


def test_a_method_whose_parts_are_missing_is_refused_by_name(tmp_path):
    space = fsldep.load(written(tmp_path, "a 1 0\n"))
    with pytest.raises(fsldep.FsldepError, match=r"dm_additive needs dependency matrices.*freeze"):
        space.infer("wug", "a wug", "dm_additive")
    with pytest.raises(fsldep.FsldepError, match=r"fewshot=alacarte data\.path="):
        space.infer("wug", "a wug", "alacarte")


def test_spacys_small_model_is_refused():
    with pytest.raises(fsldep.FsldepError, match="no table of word vectors"):
        fsldep.load("spacy:en_core_web_sm")


def test_keys_on_one_row_are_one_neighbour_and_a_zero_row_is_unknown(tmp_path):
    nlp = spacy.blank("en")
    data = np.array([[1, 0], [1, 1], [0, 0], [1, 0]], np.float32)
    nlp.vocab.vectors = Vectors(strings=nlp.vocab.strings, data=data)
    for key, row in {"HOUND": 0, "dog": 0, "cat": 1, "void": 2, "puppy": 3}.items():
        nlp.vocab.vectors.add(nlp.vocab.strings.add(key), row=row)
    nlp.to_disk(tmp_path / "model")
    space = fsldep.load(f"spacy:{tmp_path / 'model'}")
    assert space.words == ["dog", "cat"]
    assert [word for word, _ in space.neighbours("HOUND")] == ["cat"]
    space.export(tmp_path / "all.txt")
    assert len(KeyedVectors.load_word2vec_format(str(tmp_path / "all.txt"))) == 4


@pytest.mark.slow
def test_the_real_medium_model_gives_sensible_neighbours_with_no_training(capsys):
    sentence = "The doctor prescribed ___ tablets to lower her blood pressure and cholesterol."
    command("infer", "spacy:en_core_web_md", "zorvastatin", sentence, "--json")
    found = [entry["word"] for entry in json.loads(capsys.readouterr().out)["neighbours"]]
    assert {"pills", "dosage"} <= set(found)
    space, nlp = fsldep.load("spacy:en_core_web_md"), spacy.load("en_core_web_md")
    assert len(np.unique(space.vectors, axis=0)) == len(space.words)
    for word in ("The", "eggplants", "Paris"):
        assert np.array_equal(space.vectors[space.row(word)], nlp.vocab[word].vector)


@pytest.mark.parametrize("name", ["v.txt", "v.vec.gz", "v.BIN", "v.kv"])
def test_gensim_reads_what_we_export_and_so_do_we(tmp_path, name):
    SPACE.export(path := tmp_path / name)
    if name == "v.kv":
        back = KeyedVectors.load(str(path))
    else:
        back = KeyedVectors.load_word2vec_format(str(path), binary=name == "v.BIN")
    assert back.index_to_key == fsldep.load(path, allow_pickle=True).words == WORDS
    assert np.array_equal(back.vectors, VECTORS)
    assert back.most_similar("the")[0][0] == SPACE.neighbours("the")[0][0]
    assert list(tmp_path.iterdir()) == [path]


@given(arrays(np.float32, (3, 2), elements=st.floats(2**-100, 2**100, width=32)), st.booleans())
def test_any_vectors_survive_a_round_trip(tmp_path_factory, vectors, binary):
    path = tmp_path_factory.mktemp("round") / "vectors"
    path.write_bytes(
        b"".join(word2vec.encode(zip("abé", vectors, strict=True), 3, 2, binary=binary))
    )
    assert np.array_equal(fsldep.load(path).vectors, vectors)


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_a_key_with_a_space_gets_an_underscore_and_displaces_no_word(tmp_path, name, caplog):
    space = fsldep.Space.of(space_of({"new york": [1, 0], "a b": [0, 1], "a_b": [1, 1]}))
    space.export(tmp_path / name)
    back = KeyedVectors.load_word2vec_format(str(tmp_path / name), binary=name == "v.bin")
    assert {key: back[key].tolist() for key in back.index_to_key} == {
        "new_york": [1, 0],
        "a_b": [1, 1],
    }
    assert "1 then equalled another" in caplog.text


def test_spacy_reads_what_we_export_in_any_letter_case(tmp_path):
    SPACE.export(tmp_path / "pipeline", "spacy")
    doc = spacy.load(tmp_path / "pipeline")("The café")
    assert np.array_equal([token.vector for token in doc], VECTORS[:2])
    assert set(fsldep.load(tmp_path / "pipeline").words) == set(WORDS)


def test_export_never_damages_an_existing_file(runs, tmp_path, monkeypatch):
    path = written(tmp_path, "mine")
    with pytest.raises(SystemExit, match=r"exists.*--overwrite"):
        command("export", runs["skipgram"], path)

    def full_disk(*_, **__):
        yield b"half"
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(word2vec, "encode", full_disk)
        with pytest.raises(SystemExit, match="No space left"):
            command("export", runs["skipgram"], path, "--overwrite")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
    command("export", runs["skipgram"], path, "--overwrite")
    assert fsldep.load(path).words == fsldep.load(runs["skipgram"]).words


@pytest.fixture
def foreign(runs, tmp_path):
    """Trained vectors as a plain file, with a word that no corpus has."""
    space = fsldep.load(runs["skipgram"])
    space.with_words(["unicorn"], space.vectors[:1] + 1, [1]).export(tmp_path / "foreign.txt")
    return tmp_path / "foreign.txt"


@pytest.mark.slow
def test_every_method_works_on_frozen_vectors(small, foreign, tmp_path):
    frozen = [f"pretrained.vectors={foreign}", "pretrained.freeze=true", "data.heldout_words=12"]
    run("train", *small, *frozen, *quickly(*LEARNED, epochs=10), f"out={tmp_path / 'run'}")
    before, after = fsldep.load(foreign), fsldep.load(tmp_path / "run")
    assert (after.words, after.vectors.tolist()) == (before.words, before.vectors.tolist())
    assert after.vocabulary.counts[[0, -1]].tolist() == [6400, 1]
    assert not np.allclose(after.matrices[2 * after.labels.index("nsubj")], np.eye(20), atol=0.01)
    for method in METHODS + LEARNED:
        nearest = after.infer("wug", "The furry wug chases a cat.", method).neighbours(10)
        assert next(toy.TOPIC_OF[word] for word, _ in nearest if word in toy.TOPIC_OF) == 0


@pytest.mark.slow
def test_evaluate_scores_a_vector_file_and_fits_a_method_for_it(foreign, toy_file, tmp_path):
    shared = [f"space={foreign}", *SMALL_CRW]
    run(
        "evaluate",
        *shared,
        *quickly("dep_alacarte"),
        f"data.path={toy_file}",
        f"out={tmp_path / 'a'}",
    )
    run("evaluate", *shared, f"out={tmp_path / 'b'}")
    assert metrics(tmp_path / "b")["dep_additive/crw/4"] > 0.45
    assert metrics(tmp_path / "b")["dep_alacarte/crw/4"] > 0.45
    assert fsldep.load(foreign).infer("wug", "A wug bites a cat.").method == "dep_alacarte"


def test_pretrained_vectors_start_training_and_set_its_dimension(small, foreign, tmp_path):
    start = [f"pretrained.vectors={foreign}", "model.dim=7", "trainer.max_steps=1"]
    run("train", "model=skipgram", *small, *start, f"out={tmp_path / 'run'}")
    before, after = fsldep.load(foreign), fsldep.load(tmp_path / "run")
    assert "unicorn" not in after.words
    old = before.vectors[:-1] - before.vectors.mean(0)
    assert 0.6 < np.corrcoef(old.ravel(), after.vectors.ravel())[0, 1] < 1
    with pytest.raises(SystemExit, match="needs model=depmatrix"):
        run("train", "model=skipgram", *start, "pretrained.freeze=true", f"out={tmp_path / 'no'}")
