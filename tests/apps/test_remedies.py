"""A refusal names its true cause, and what it suggests works when it is typed as it stands."""

import re
import shlex
import shutil

import pandas as pd
import pytest
from conftest import command, metrics, write

import fsldep

NOUNS = ["cat", "horse", "bus", "tram"]


def refuse(*arguments):
    with pytest.raises(SystemExit) as stop:
        command(*arguments)
    return stop.value.code


def survey(values, separator=",", heading="text"):
    rows = [["x", heading]]
    rows += [[values[at % len(values)], f"A wug saw a {NOUNS[at % 4]}."] for at in range(18)]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (survey(["950", "1.234", "25.678"], ";"), "--decimal comma"),
        (survey(["1/2/2020", "3/4/2020", "5/6/2021"]), "--dates mdy"),
        (survey(["\u0434\u0430", "\u0403"]).encode("cp1251"), "--encoding cp1251"),
    ],
)
def test_an_option_that_is_suggested_for_a_table(runs, tmp_path, capsys, content, remedy):
    given = ["compare", runs["skipgram"], write(tmp_path / "t.csv", content), "--formula", "x"]
    assert remedy in refuse(*given)
    command(*given, *remedy.split(), "--json")
    assert '"uses": 18' in capsys.readouterr().out


def test_the_encoding_reaches_the_words_and_the_input(runs, tmp_path, capsys):
    word, encoding = "\u0436\u0443\u043a", ["--encoding", "koi8-r", "--json"]
    words = write(tmp_path / "w.txt", word.encode("koi8-r"))
    table = write(tmp_path / "t.csv", survey("ab").replace("wug", word))
    command("compare", runs["skipgram"], table, "--formula", "x", "--words", words, *encoding)
    requests = write(tmp_path / "r.tsv", f"{word}\tA {word} saw a cat.".encode("koi8-r"))
    command("infer", runs["skipgram"], "--input", requests, *encoding)
    assert capsys.readouterr().out.count(f'"word": "{word}"') == 2


@pytest.mark.parametrize(("table", "sheet"), [("t.csv", "Words"), ("t.xlsx", "Texts")])
def test_the_sheet_is_the_tables_or_else_the_word_lists(runs, tmp_path, capsys, table, sheet):
    texts = pd.read_csv(write(tmp_path / "t.csv", survey("ab")))
    texts.to_excel(tmp_path / "t.xlsx", sheet_name="Texts")
    with pd.ExcelWriter(tmp_path / "w.xlsx") as book:
        pd.DataFrame({"word": ["saw"]}).to_excel(book, sheet_name="First", index=False)
        pd.DataFrame({"word": ["wug"]}).to_excel(book, sheet_name="Words", index=False)
    options = ["--words", tmp_path / "w.xlsx", "--sheet", sheet, "--json"]
    command("compare", runs["skipgram"], tmp_path / table, "--formula", "x", *options)
    word = "wug" if sheet == "Words" else "saw"
    assert f'"word": "{word}"' in capsys.readouterr().out


def test_ratings_in_another_column(runs, tmp_path):
    rows = "cat,horse,N,7\ncat,bus,N,1\nbus,tram,N,8\n"
    path = write(tmp_path / "pairs.csv", f"word1,word2,pos,rating\n{rows}")
    given = [f"space={runs['skipgram']}", "benchmark=pairs", f"benchmark.pairs.path={path}"]
    message = refuse("evaluate", *given, f"out={tmp_path / 'a'}")
    (setting,) = re.findall(r"Set (\S+)\.$", message)
    command("evaluate", *given, setting, f"out={tmp_path / 'b'}")
    assert metrics(tmp_path / "b")["similarity/pairs"] > 0


@pytest.mark.parametrize("name", ["plain", "café, it's 2"])
def test_the_command_that_fits_a_method(runs, tmp_path, name):
    folder = shutil.copytree(runs["skipgram"] / "space", tmp_path / name)
    message = refuse("infer", folder, "wug", "A wug saw a cat.", "--method", "alacarte")
    (suggested,) = re.findall("`fsldep (.*)`", message)
    assert ("'" in suggested) == (name != "plain")
    command(*shlex.split(suggested), "benchmark=heldout", f"out={tmp_path / 'out'}")
    assert fsldep.load(folder).infer("wug", "A wug saw a cat.", "alacarte").status == "ok"


def test_escape_codes_in_a_table_never_reach_the_terminal(runs, tmp_path, start):
    code = "\x1b[2J"
    table = write(tmp_path / "t.csv", survey(["a"]).replace("x,", f"x{code},"))
    given = ["compare", runs["skipgram"], table, "--formula", f"x{code}", "--words", "wug", "saw"]
    output = start(*given).output(1)
    assert output.count("x\\x1b[2J") == 4  # in each word's warning, and in the error
    assert "\x1b" not in output
