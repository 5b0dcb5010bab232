"""The rules for headings, row numbers and repeated headings are the same for every reader."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from conftest import write

import fsldep
from fsldep import FsldepError
from fsldep.analysis.table import TextTable
from fsldep.corpus.formats.rows import Layout, table_format
from fsldep.corpus.tables import read_column, read_table
from fsldep.evaluation.benchmarks.definitions import Definitions
from fsldep.evaluation.benchmarks.pairs import read_pairs
from fsldep.uses.files import read_requests, read_words

TEXTS = ["A wug, a bird.", "A dax; a bus."]
SENTENCES = {"word": ["wug", "dax"], "text": TEXTS}
# For each kind of table: its columns, how it is read, and the result.
READERS = {
    "words": (SENTENCES, read_words, ["wug", "dax"]),
    "requests": (SENTENCES, lambda path: [r.inputs[0] for r in read_requests(path)], TEXTS),
    "definitions": (SENTENCES, lambda path: [text for _, text in Definitions().read(path)], TEXTS),
    "compare": (SENTENCES, lambda path: TextTable(path).texts("Text"), TEXTS),
    "corpus": (
        SENTENCES,
        lambda path: list(read_column(path, table_format(path), "Text", "utf-8")),
        TEXTS,
    ),
    "pairs": (
        {"one": ["wug", "dax"], "two": ["bird", "bus"], "rating": [1.5, 2.5]},
        lambda path: [list(column) for column in read_pairs(path)],
        [["wug", "dax"], ["bird", "bus"], [1.5, 2.5]],
    ),
    "vectors": (
        {"word": ["wug", "dax"], "d1": [0.5, 1.5], "d2": [2.5, 3.5]},
        lambda path: fsldep.load(path).vectors.tolist(),
        [[0.5, 2.5], [1.5, 3.5]],
    ),
}


def write_with_keys_reordered(frame, path):
    first, second = frame.to_dict("records")
    write(path, f"{json.dumps(first)}\n{json.dumps(dict(reversed(second.items())))}")


SAVERS = {
    "semicolons.csv": lambda frame, path: frame.to_csv(path, sep=";", index=False),
    "numbered.csv": lambda frame, path: frame.to_csv(path),
    "numbered.xlsx": lambda frame, path: frame.to_excel(path),
    "ids.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index_label="id"),
    "joined.csv": lambda frame, path: write(path, frame[:1].to_csv() + frame[1:].to_csv()),
    "columns.parquet": lambda frame, path: frame.to_parquet(path),
    "reordered.jsonl": write_with_keys_reordered,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kind", READERS)
def test_every_reader_takes_every_way_of_saving(tmp_path, kind, name):
    columns, read, expected = READERS[kind]
    SAVERS[name](pd.DataFrame(columns), tmp_path / name)
    assert read(tmp_path / name) == expected


def test_rows_have_their_headings_and_places(tmp_path):
    table = read_table(write(tmp_path / "a.csv", 'a, b,\n\n,,\n"1\n2",x\n3,\n'))
    assert table.headings == ["a", "b"]
    assert [row[:3] for row in table.rows] == [
        ("line 4", ["1\n2", "x"], ["a", "b"]),
        ("line 6", ["3"], ["a", "b"]),
    ]


def test_a_ratings_column_may_be_counted_with_the_row_numbers(tmp_path):
    path = write(tmp_path / "a.csv", ",one,two,rating,sd\n0,wug,bird,7,1\n")
    assert [read_pairs(path, column)[2][0] for column in (3, 4, 5)] == [7, 7, 1]


def test_raw_tabs_keep_what_offsets_count(tmp_path):
    path = write(tmp_path / "a.csv", 'context\tyear\n "Yes"\t1\n')
    (row,) = read_table(path, layout=Layout(raw_tabs=True)).rows
    assert row.cells == [' "Yes"', "1"]


def test_a_corpus_is_read_no_further_than_it_is_needed(tmp_path):
    path = write(tmp_path / "a.jsonl", '{"text": " One."}\n{broken')
    lines = read_column(path, "jsonl", "text", "utf-8")
    assert next(lines) == " One."
    with pytest.raises(FsldepError, match="line 2: JSON must be"):
        next(lines)


def test_the_reader_does_not_import_pandas():
    code = "import sys, fsldep.corpus.tables; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
