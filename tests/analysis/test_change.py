"""`change`, from a user's table to its ranking, and the benchmark of change."""

import random

import numpy as np
import pandas as pd
import pytest
from conftest import command, metrics, run, write
from test_compare import VEHICLES, Page, said, topics

import fsldep


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


@pytest.fixture(scope="module")
def letters():
    """Only the wug changes, in the last of three periods."""
    rng = random.Random(0)
    return pd.DataFrame(
        {
            "wave": wave,
            "text": said(rng, VEHICLES if (word, wave) == ("wug", "w10") else topic, word),
        }
        for wave in ("w10", "w2", "w1")
        for topic, word in enumerate(["wug", "dax", "fep", "zup"])
        for _ in range(14)
    )


@pytest.mark.parametrize("words", [["dax", "wug", "fep", "zup"], ["wug"], None])
def test_change_ranks_the_changed_word_first(space, letters, words):
    found = space.change(letters, words, by="wave", min_count=40)
    assert (found.word[0], found.uses[0], found.p[0] < 0.01) == ("wug", 42, True)
    assert (found.p[1:] > 0.05).all()
    assert 0 < found.low[0] < found["shift"][0] < found.high[0]
    assert found["shift"].is_monotonic_decreasing
    course = found.attrs["courses"]["wug"]
    assert list(course) == ["w1", "w2", "w10"]
    assert abs(course["w2"]) < 0.1 < course["w10"] == pytest.approx(found["shift"][0], abs=0.1)
    assert [topics(g["nearest"][:3]) for g in found.attrs["groups"][:3]] == [{0}, {0}, {1}]


def test_the_change_command_draws_the_course(runs, letters, tmp_path, capsys):
    letters.to_csv(tmp_path / "letters.csv")
    words = write(tmp_path / "words.txt", "\ufeffwug\r\n\r\ndax\r\nnothing\r\n")
    given = ["change", runs["skipgram"], tmp_path / "letters.csv", "--words", words, "--by"]
    command(*given, "wave", "--report", tmp_path / "r.html", "--max-uses", 10)
    shown = capsys.readouterr().out
    assert shown.startswith("The use of 1 of 2 word(s) changes: wug.")
    assert "wug, w10 (10 uses)" in shown
    assert "first period" in Page(tmp_path / "r.html").text
    with pytest.raises(SystemExit, match="up to 50 labels"):
        command(*given, "text")


@pytest.mark.parametrize("published", [True, False])
def test_dwug_scores_graded_change(runs, tmp_path, published):
    rng, folder, grades, uses = random.Random(0), tmp_path / "dwug", {}, []
    for topic, word in enumerate(["wug_nn", "dax_nn", "fep_vb", "zup_nn"]):
        grades[word] = topic / 3
        for period, use in np.ndindex(2, 12):
            text = '" ' + said(rng, 5 if period and use < 4 * topic else topic, word[:3] + "s")
            uses.append((word, period + 1, text, start := text.index(word[:3]), start + 4))
    table = pd.DataFrame(uses, columns=["lemma", "period", "text", "start", "end"])
    graded = "lemma,change_graded\n" + "".join(f"{w},{g}\n" for w, g in grades.items())
    if published:
        write(folder / "stats/opt/stats_groupings.csv", graded.replace(",", "\t"))
        for word in grades:
            rows = [f"{w}\t{p}\t{t}\t{a}:{b}\n" for w, p, t, a, b in uses if w == word]
            headings = "lemma\tgrouping\tcontext\tindexes_target_token\n"
            write(folder / "data" / word / "uses.csv", headings + "".join(rows))
    else:
        write(folder / "change.csv", graded)
        table.to_csv(folder / "uses.csv.gz", index=False)
    chosen = ["benchmark=dwug", f"benchmark.dwug.path={folder}", "fewshot=dep_additive"]
    run("evaluate", f"space={runs['skipgram']}", *chosen, f"out={tmp_path / 'out'}")
    assert metrics(tmp_path / "out")["dep_additive/dwug/spearman"] == pytest.approx(1)
