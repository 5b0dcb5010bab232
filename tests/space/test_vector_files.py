"""Vector files as other programs really write them."""

import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.feather
import pyarrow.parquet
import pytest
from conftest import write
from gensim.test.utils import datapath

import fsldep
from fsldep import FsldepError

VECTORS = [[0.25, -0.5, 0.75], [1, 2.5, -3]]
A, B = "0.25 -0.5 0.75", "1.0 2.5 -3.0"


def table(separator, headings="", first="king", second="null"):
    rows = [f"{first} {A}", f"{second} {B}"]
    return "".join(row.replace(" ", separator) + "\n" for row in [headings] * bool(headings) + rows)


TABLES = [
    ("a.txt", table(", ")),
    ("a.csv", table(",")),
    ("a.csv", table(",", "word 0 1 2")),
    ("a.csv", table(",", " 0 1 2")),
    ("a.csv", table(",", "0 1 2 3")),
    ("a.csv", table(",", " word 0 1 2", "0 king", "1 null")),
    ("a.csv", table(",", '"" "word" "V1" "V2" "V3"', '"1" "king"', '"2" "null"')),
    ("a.csv", table(",", "word count d1 d2 d3", "king 70", "null 9")),
    ("a.csv", table(",", "pos term d1 d2 d3", "N king", "A null")),
    ("a.csv", "\ufeff" + table(";", "Wort x y z").replace(".", ",").replace("\n", ";\r\n")),
    ("a.csv", "x,y,z,word\n0.25,-0.5,0.75,king\n1,2.5,-3,null\n"),
    ("a.csv", 'word,vector\nking,"[0.25, -0.5, 0.75]"\nnull,"[ 1.\n  2.5 -3. ]"\n'),
    ("a.csv", table(" ")),
    ("a.tsv", table("\t", "word 0 1 2")),
    ("a.tsv", table("\t", " 0 1 2")),
    ("a.tsv", table("\t").replace(".", ",")),
    ("a.tsv", f"king\t{A.replace(' ', ',')}\nnull\t{B.replace(' ', ',')}\n"),
    ("a.txt", table(" ", "word 0 1 2")),
    ("a.txt", table(" ", " 0 1 2")),
    ("a.txt", table(" ", "", '"king"', '"null"')),
    ("a.txt", table(" ", '"V1" "V2" "V3"', '"king"', '"null"')),
    ("a.txt", f"king {A}\n\ufeffnull {B}\n"),
    ("a.xlsx", [["word", 0, 1, 2], ["king", *VECTORS[0]], ["null", *VECTORS[1]]]),
    ("a.jsonl", f'{{"word": "king", "v": {VECTORS[0]}}}\n{{"word": "null", "v": {VECTORS[1]}}}'),
]


def assert_right(space):
    assert (space.words, space.vectors.tolist()) == (["king", "null"], VECTORS)


@pytest.mark.parametrize(("name", "content"), TABLES, ids=range(len(TABLES)))
def test_a_table_as_its_program_wrote_it(tmp_path, name, content):
    assert_right(fsldep.load(write(tmp_path / name, content)))
    assert fsldep.load(tmp_path / name, limit=1).words == ["king"]


@pytest.mark.parametrize("listed", [False, True])
def test_feather_and_parquet(tmp_path, listed):
    columns = {"v": VECTORS} if listed else dict(zip("012", np.array(VECTORS).T, strict=True))
    frame = pyarrow.table(columns | {"__index_level_0__": ["king", "null"]})
    pyarrow.feather.write_feather(frame, tmp_path / "a.feather")
    pyarrow.parquet.write_table(frame, tmp_path / "a.parquet")
    for name in ("a.feather", "a.parquet"):
        assert_right(fsldep.load(tmp_path / name))


@pytest.mark.parametrize("header", [b"", b"3 3\n"])
@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("key", "found"),
    [
        (b"ENTITY/Route 9\t", "ENTITY/Route 9"),
        (b"version 0.5\t", "version 0.5"),
        (b"windows 10 ", "windows 10"),
        (b"web 2.0 ", "web 2.0"),
        (b"1,000,000 ", "1,000,000"),
        (b" ", None),
        (b"\t", None),
        (b"\xd0\xb4\xd0 ", "\u0434\ufffd"),
    ],
)
def test_one_odd_key_spoils_nothing(tmp_path, header, place, key, found):
    rows, words = [f"café {B}".encode(), f"king {B}".encode()], ["café", "king"]
    rows.insert(place, key + A.encode())
    words[place:place] = [found] if found else []
    space = fsldep.load(write(tmp_path / "a.txt", header + b"\n".join(rows)))
    assert (space.words, space.vectors.shape[1]) == (words, 3)
    assert not found or space.vectors[place].tolist() == VECTORS[0]


def test_an_empty_or_cut_key_in_a_binary_file(tmp_path, caplog):
    rows = b"".join(key + b" " + struct.pack("<f", 1.5) + b"\n" for key in (b"", b"a\xc3", b"b"))
    assert fsldep.load(write(tmp_path / "a.bin", b"3 1\n" + rows)).words == ["a\ufffd", "b"]
    assert "the key is empty" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", f"{A}\n{B}\n".replace(" ", "\t"), "numbers but no words"),
        ("a.txt", f"{A}\n{B}\n", "numbers but no words"),
        ("a.csv", f"{A}\n{B}\n".replace(" ", ","), "numbers but no words"),
        ("a.csv", table(",") + "queen,0.5,NA,1\n", "line 3: .* but 'NA' is no number"),
        ("a.csv", table(",") + "queen,0.5,1,1,1\n", "line 3: expected a key and 3"),
        ("a.csv", table(",", "", "king N", "null A"), "2 columns of text"),
        ("a.txt", f"2 2\nking {A}\nnull {B}\n", "line 2: expected a key and 2"),
        ("a.txt", f"1 3\nnaïve {A}\n".encode("cp1252"), "not utf-8"),
        ("a.txt", "king 0.1, 0.2\nqueen 0.3, 0.4\n", "parts of their rows"),
        ("a.txt", "king 0.1,0.2,0.3\nqueen 0.3,0.4,0.5\n", "parts of their rows"),
        ("a.txt", f"0 king {A}\n1 queen {B}\n", "parts of their rows"),
        ("a.npy", b"\x93NUMPY\x01\0", "NumPy array, which names no words"),
        ("a.magnitude", b"SQLite format 3\0", "SQLite"),
        ("a.zip", b"PK\x03\x04", "Could not unpack"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, content, message):
    with pytest.raises(FsldepError, match=message):
        fsldep.load(write(tmp_path / name, content))


@pytest.mark.parametrize(("last", "words"), [("4,-1", ["a", "b"]), ("4,1", ["a", "b", "Total"])])
def test_a_row_of_totals_is_no_word(tmp_path, last, words):
    path = write(tmp_path / "a.csv", f"word,d1,d2\na,1.5,2\nb,2.5,-3\nTotal,{last}\n")
    assert fsldep.load(path).words == words


def test_a_zip_with_one_file_loads_and_one_with_more_takes_a_name(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.3d.txt", table(" "))
        archive.writestr("README", "About")
    assert_right(fsldep.load(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("glove.1d.txt", "king 0.5")
    with pytest.raises(FsldepError, match=r"2 files.*glove\.zip/glove\.3d\.txt"):
        fsldep.load(path)
    assert_right(fsldep.load(path / "glove.3d.txt"))
    assert fsldep.load(path / "glove.1d.txt").vectors.tolist() == [[0.5]]


def test_an_old_fasttext_model_has_the_vectors_of_its_vec_file():
    model, text = (fsldep.load(datapath(f"lee_fasttext.{suffix}")) for suffix in ("bin", "vec"))
    assert model.vectors[model.row("the")] == pytest.approx(text.vectors[text.row("the")], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pang_lee_polarity_fasttext.bin", r"supervised.*\.vec"),
        ("word2vec_pre_kv_py2", "old gensim"),
        ("tfidf_model.tst", "holds no word vectors"),
    ],
)
def test_a_model_that_gensim_cannot_give_is_refused_with_its_cause(name, message):
    with pytest.raises(FsldepError, match=message):
        fsldep.load(datapath(name), allow_pickle=True)


def test_a_fasttext_model_that_is_cut_in_its_words_is_refused(tmp_path):
    cut = Path(shutil.copy(datapath("lee_fasttext_new.bin"), tmp_path))
    with pytest.raises(FsldepError, match="cut short"):
        fsldep.load(write(cut, cut.read_bytes()[:300]))
