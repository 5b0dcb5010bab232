"""The rules for headings, row numbers and repeated headings are the same for every reader."""

import csv
import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from conftest import STUDY_OPTIONS, write

import fsldep
from fsldep import FsldepError
from fsldep.analysis.table import TextTable
from fsldep.corpus.formats.rows import Layout, table_format
from fsldep.corpus.tables import read_column, read_table
from fsldep.evaluation.benchmarks.definitions import Definitions
from fsldep.evaluation.benchmarks.pairs import read_pairs
from fsldep.uses.files import read_requests, read_words

TEXTS = ["A wug, a bird.", "A dax; a café."]
SENTENCES = {"word": ["wug", "dax"], "text": TEXTS}
# For each kind of table: its columns, how it is read, and the result.
READERS = {
    "words": (SENTENCES, read_words, ["wug", "dax"]),
    "requests": (SENTENCES, lambda path: [r.inputs[0] for r in read_requests(path)], TEXTS),
    "definitions": (SENTENCES, lambda path: [text for _, text in Definitions().read(path)], TEXTS),
    "compare": (SENTENCES, lambda path: TextTable(path, [], STUDY_OPTIONS).texts, TEXTS),
    "corpus": (
        SENTENCES,
        lambda path: list(read_column(path, "Text", Layout(table_format(path)))),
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


def write_under(title, separator=","):
    return lambda frame, path: write(path, title + frame.to_csv(sep=separator, index=False))


def write_as_r_does(frame, path):
    """write.table gives the rows numbers, and those no heading."""
    frame.set_axis(["1", "2"]).to_csv(
        path, sep="\t", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    )


def write_as_a_survey_tool_does(frame, path):
    further = [[f"What is the {name}?" for name in frame], ['{"ImportId":"QID1"}'] * frame.shape[1]]
    pd.concat([pd.DataFrame(further, columns=frame.columns), frame]).to_csv(path, index=False)


def write_workbook(first_name, first_rows, state="visible", stray=None):
    def save(frame, path):
        book = openpyxl.Workbook()
        first, data = book.active, book.create_sheet("Data")
        first.title, first.sheet_state, book.active = first_name, state, 1
        for row in first_rows or [[*frame], [*frame.iloc[0]]]:
            first.append(row)
        for row in [["Our table"], [], [*frame], *frame.to_numpy().tolist()]:
            data.append(row)
        if stray:
            data[stray] = "x"
        book.save(path)

    return save


SAVERS = {
    "title.csv": write_under("My list\n\n"),
    "comment.tsv": write_under("# Exported on 3 May, by hand\n", "\t"),
    "padded_title.csv": write_under("Our table;;\nSource: a survey;;\n;;\n", ";"),
    "r.tsv": write_as_r_does,
    "notes.xlsx": write_workbook("Notes", [["The next sheet has the data."]]),
    "hidden.xlsx": write_workbook("Old", None, "hidden"),
    "stray.xlsx": write_workbook("Notes", [["None."]], stray="Z1048576"),
    "utf16.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "windows.csv": lambda frame, path: frame.to_csv(path, index=False, encoding="cp1252"),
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


@pytest.mark.parametrize("kind", ["words", "requests", "compare", "corpus"])
def test_a_survey_tools_further_headings_are_no_respondents(tmp_path, kind):
    columns, read, expected = READERS[kind]
    write_as_a_survey_tool_does(pd.DataFrame(columns), tmp_path / "a.csv")
    assert read(tmp_path / "a.csv") == expected


def is_first(first, second):
    return first[0] in ("a", "context")


def test_rows_have_their_headings_and_places(tmp_path):
    table = read_table(write(tmp_path / "a.csv", 'a, b,\n\n,,\n"1\n2",x\n3,\n'), is_first)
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
    (row,) = read_table(path, is_first, Layout(raw_tabs=True)).rows
    assert row.cells == [' "Yes"', "1"]


def test_a_corpus_is_read_no_further_than_it_is_needed(tmp_path):
    path = write(tmp_path / "a.jsonl", '{"text": " One."}\n{broken')
    lines = read_column(path, "text", Layout("jsonl"))
    assert next(lines) == " One."
    with pytest.raises(FsldepError, match="line 2: JSON must be"):
        next(lines)


def test_the_reader_does_not_import_pandas():
    code = "import sys, fsldep.corpus.tables; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "content",
    [
        "My list\n\nword,count\ntax,1\nlaw,2\n",
        "Details,Values\nword,count\ntax,1\nlaw,2\nTotal,3\n",
        "feature,term\nx,tax\ny,law\n",
        '"Tax" words\n\nword,count\ntax,1\nlaw,2\n',
        "id,lemma\n1,tax\n2,law\n",
        '"","x"\n"1","tax"\n"2","law"\n',
        "- tax\n- Tax\n- law\n",
        "12\ttax\n7\tlaw\n",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_word_list_gives_only_its_words(tmp_path, name, content):
    assert read_words(write(tmp_path / name, content)) == ["tax", "law"]


def test_a_sheet_can_be_named(tmp_path):
    write_workbook("Old", None, "hidden")(pd.DataFrame(SENTENCES), path := tmp_path / "a.xlsx")
    assert read_words(path, sheet="old") == ["wug"]
    with pytest.raises(FsldepError, match="Choose from: Old, Data"):
        read_words(path, sheet="New")


@pytest.mark.parametrize(
    ("headings", "first", "is_respondent"),
    [
        ("text,party", "What would you do about taxes?,Moderator", True),
        ("text,Q2", "I like my taxes to be low.,Prefer not to say", True),
        ("text,party", "What do you think of taxes?,Which party do you support?", False),
        ("text,Q2", "Describe your view of taxes.,Select your party.", False),
    ],
)
def test_questions_are_told_from_a_first_respondent(tmp_path, headings, first, is_respondent):
    answers = (
        "Why should we pay any tax?,R\nTaxes pay for all our roads.,D\nWe pay far too much.,R\n"
    )
    path = write(tmp_path / "a.csv", f"{headings}\n{first}\n{answers}")
    assert len(TextTable(path, [], STUDY_OPTIONS)) == 3 + is_respondent


@pytest.mark.parametrize(
    "words",
    [
        ["aspirin", "iron", "vitamin D, total", "1,2-dichloroethane", "zinc", "urea"],
        ["#black lives matter", "tax"],
        ["sum", "total", "Total tax"],
    ],
)
def test_an_odd_line_costs_a_word_list_none_of_its_words(tmp_path, words):
    assert read_words(write(tmp_path / "a.txt", "\n".join(words))) == words


def test_formatted_cells_without_values_are_not_the_table(tmp_path):
    book = openpyxl.Workbook()
    for row in [["word"], ["tax"], ["law"]]:
        book.active.append(row)
    for row in range(2000, 2010):
        book.active.cell(row, 1).number_format = "0.00"
    book.active["A5000"] = book.active["A5900"] = "x"
    book.save(tmp_path / "a.xlsx")
    assert read_words(tmp_path / "a.xlsx") == ["tax", "law"]
    for at in range(1, 50):
        book.active.cell(990 * at, 20 * at, "x")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(FsldepError, match="not a part of the table"):
        read_words(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("score,a,b\n1.5,cat,dog\n2,bus,car\n", 1),
        ("rating,word2,word1\n1.5,dog,cat\n2,car,bus\n", 3),
        ("My pairs\n\ncat dog 1.5\nbus car 2\n", 3),
        ("a,b,score\nwug,dax,NA\ncat,dog,1.5\nbus,car,2\n", 3),
        ("a,b,score\ncat,dog,1.5\nbus,car,2\nTotal,,3.5\n", 3),
    ],
)
def test_pairs_in_other_layouts(tmp_path, content, column):
    pairs = read_pairs(write(tmp_path / ("a.csv" if "," in content else "a.txt"), content), column)
    assert [*map(list, pairs)] == [["cat", "bus"], ["dog", "car"], [1.5, 2]]
