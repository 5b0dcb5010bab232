"""Each item's prediction, and what a report makes of those."""

import csv
import dataclasses
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import toy
from conftest import SMALL_CRW, command, files_in, metrics, run, write
from scipy.stats import spearmanr

from fsldep import FsldepError
from fsldep.evaluation.predictions import read_parse
from fsldep.evaluation.statistics import estimate_mean
from fsldep.report.items import read_items
from fsldep.report.plots import make_plots
from fsldep.report.rows import compare_with_baseline, find_records, pool_rows
from fsldep.report.runs import make_report
from fsldep.report.tables import ReportTable, format_leads, format_score

HOSTILE = '=1+1 <script>alert("x")</script> & \\input{x} $a$'


def read_csv(path, **wanted):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def read_predictions(folder, benchmark, **wanted):
    return read_csv(folder / "predictions" / f"{benchmark}.csv", **wanted)


@pytest.mark.parametrize("method", ["additive", "dm_additive"])
@pytest.mark.parametrize(("split", "prefix"), [("test", ""), ("dev", "dev/")])
def test_the_predictions_add_up_to_the_scores(runs, method, split, prefix):
    folder, wanted = runs["depmatrix"], {"method": method, "split": split}
    scores = metrics(folder)
    for benchmark, key, size in [("dn", "dn", "1"), ("heldout", "heldout/2", "2")]:
        rows = read_predictions(folder, benchmark, size=size, **wanted)
        mrr = np.mean([1 / int(row["rank"]) for row in rows])
        assert mrr == pytest.approx(scores[f"{prefix}{method}/{key}/mrr"])

    trials = {}
    for row in read_predictions(folder, "chimera", size="4", **wanted):
        trials.setdefault(row["sentences"], []).append((float(row["cosine"]), float(row["rating"])))
    mean = np.mean([spearmanr(pairs).statistic for pairs in trials.values()])
    assert mean == pytest.approx(scores[f"{prefix}{method}/chimera/l4"])


def test_crws_predictions_are_those_of_its_first_draw(runs, tmp_path):
    once = ["evaluation.crw_draws=1", "benchmark=crw", "fewshot=additive", *SMALL_CRW]
    run("evaluate", f"space={runs['skipgram']}", *once, f"out={tmp_path}")
    rows = read_predictions(tmp_path, "crw", size="2", split="test")
    pairs = [(float(row["cosine"]), float(row["rating"])) for row in rows]
    assert spearmanr(pairs).statistic == pytest.approx(metrics(tmp_path)["additive/crw/2"])
    for row in rows:
        topics = {toy.TOPIC_OF[word] for word in row["sentences"].split() if word in toy.TOPIC_OF}
        assert topics == {"abcdef".index(row["word"][-1])}


def test_a_prediction_has_its_words_sentence_parse_and_neighbours(runs):
    for row in read_predictions(runs["skipgram"], "heldout", size="1", method="additive"):
        parse = read_parse(row["sentences"], row["parse"])
        assert parse.labels[parse.words.index("___")] == row["relation"]
        assert row["word"] not in parse.words
        assert int(row["length"]) == len(parse.words) - parse.labels.count("punct")
        assert (row["nearest"].split(", ")[0] == row["word"]) == (row["rank"] == "1")


@pytest.fixture(scope="module")
def compared(runs, tmp_path_factory):
    """Two spaces on a user's definitions, of which half are long and all hold hostile text."""
    folder = tmp_path_factory.mktemp("compared")
    lines = []
    for topic, nouns in enumerate(toy.NOUNS):
        for place, noun in enumerate(nouns):
            verb = toy.TOPICS[topic][1].split()[0]
            padding = " and the other" * 8 * (place % 2)
            lines.append(f"{noun}\t{HOSTILE} ___ {verb} a {nouns[place - 1]}{padding}")
    path = write(folder / "terms.tsv", "\n".join(lines))
    own = ["benchmark=definitions", f"benchmark.definitions.path={path}"]
    for model in ("skipgram", "depmatrix"):
        run("evaluate", f"space={runs[model]}", *own, f"out={folder / model}")
    command("report", folder, "--against", "skipgram + additive")
    return folder


def test_a_breakdown_has_each_groups_score(compared):
    rows = read_predictions(compared / "depmatrix", "definitions", method="dep_additive")
    ranks = [int(row["rank"]) for row in rows if int(row["length"]) > 25]
    table = {r["Method"]: r for r in read_csv(compared / "report/tables/definitions_by_length.csv")}
    long = [name for name in table["Items"] if re.fullmatch(r"\d+ (to \d+|or more)", name)][-1]
    assert float(table["Items"][long]) == len(ranks) == 24
    own, baseline = (
        table[name][long] for name in ("depmatrix + dep_additive", "skipgram + additive")
    )
    assert float(own) == pytest.approx(np.mean(1 / np.array(ranks)))
    lead = table["depmatrix + dep_additive over skipgram + additive"][long]
    assert float(lead) == pytest.approx(float(own) - float(baseline))


def test_the_listed_items_are_those_that_differ_most(compared):
    page = (compared / "report" / "report.md").read_text()
    model, method = re.search(
        r"on which A, (\w+) \+ (\w+), and B, skipgram \+ additive", page
    ).groups()
    first, second = (
        {r["word"]: int(r["rank"]) for r in read_predictions(compared / m, "definitions", method=f)}
        for m, f in [(model, method), ("skipgram", "additive")]
    )
    ratios = [second[word] / first[word] for word in first]
    listed = read_csv(compared / "report/tables/definitions_differences_1.csv")
    found = [second[row["Word"]] / first[row["Word"]] for row in listed]
    assert (found[0], found[-1]) == (max(ratios), min(ratios))
    assert [float(row["Rank by A"]) for row in listed] == [first[row["Word"]] for row in listed]


def test_users_text_stays_text_in_every_form(compared):
    report = compared / "report"
    page = (report / "report.html").read_text()
    assert "alert" in page
    assert "<script" not in page
    for picture in re.findall(r"<svg.*?</svg>", page, re.DOTALL):
        ElementTree.fromstring(picture)
    assert "\\input{" not in (report / "tables/definitions_differences_1.tex").read_text()
    rows = read_csv(report / "tables/definitions_differences_1.csv")
    rows += read_predictions(compared / "skipgram", "definitions")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_the_page_links_only_to_files_that_are_there(runs, tmp_path):
    command("report", runs["depmatrix"], "--out", tmp_path)
    links = re.findall(r'<a href="([^"]+)"', (tmp_path / "report.html").read_text())
    assert {"crw.pdf", "crw.svg", "tables/context.tex", "tables/crw_controls.csv"} <= set(links)
    assert all((tmp_path / link).is_file() for link in links)
    assert (tmp_path / "crw.pdf").read_bytes().startswith(b"%PDF")


def test_a_second_report_removes_its_old_files_and_no_others(runs, compared, tmp_path):
    report = shutil.copytree(compared / "report", tmp_path / "report")
    mine = write(report / "tables" / "mine.csv", "a,b")
    with (report / "report.md").open("a") as file:
        print("- [tables/mine.csv](tables/mine.csv)", file=file)
    command("report", runs["skipgram"], "--out", report)
    assert mine.exists()
    assert not list(report.glob("tables/definitions*"))

    write(report / "tables" / "definitions_by_length.csv", "a,b")
    with pytest.raises(SystemExit, match="not from an earlier report"):
        command("report", compared, "--out", report)


def test_an_earlier_releases_report_is_replaced(runs, tmp_path):
    write(tmp_path / "report.md", "# Report\n\nContext only: means over seeds\n\n![crw](crw.png)\n")
    write(tmp_path / "crw.png", "old")
    command("report", runs["skipgram"], "--out", tmp_path)
    assert (tmp_path / "crw.png").read_bytes().startswith(b"\x89PNG")


def test_a_sentence_with_no_tokens_and_another_kind_of_outcome_are_passed_over(runs, tmp_path):
    path = write(tmp_path / "terms.tsv", "dog\t\u200b\ncat\t___ chases a dog\n")
    own = ["benchmark=definitions", f"benchmark.definitions.path={path}"]
    run("evaluate", f"space={runs['skipgram']}", *own, f"out={tmp_path / 'run'}")
    folder = tmp_path / "run" / "predictions"
    write(
        folder / "mine.csv", (folder / "definitions.csv").read_bytes().replace(b"rank", b"correct")
    )
    items = read_items(pool_rows(find_records([tmp_path])), "test")
    assert list(items) == ["definitions"]
    assert [list(own.table.word) for own in items["definitions"].values()] == [["cat"], ["cat"]]


def test_a_damaged_file_of_predictions_is_named(compared, tmp_path):
    folder = shutil.copytree(compared / "skipgram", tmp_path / "run")
    path = folder / "predictions" / "definitions.csv"
    path.write_text(re.sub(r",dog,\d+,", ",dog,first,", path.read_text()))
    with pytest.raises(SystemExit, match=r"definitions\.csv is not as its run wrote it"):
        command("report", folder)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Skipgram+Additive", dict.fromkeys(["sd", "da", "dd", "dm"], "sa")),
        ("additive", {"sd": "sa", "dd": "da", "dm": "da"}),
        ("skipgram", {"da": "sa", "dd": "sd"}),  # and dm_additive has no twin there
    ],
)
def test_each_row_is_tested_against_the_baseline_most_like_it(runs, name, expected):
    def abbreviate(row):
        return row.model[0] + {"additive": "a", "dep_additive": "d", "dm_additive": "m"}[row.method]

    rows = pool_rows(find_records([runs["skipgram"], runs["depmatrix"]]))
    pairs = compare_with_baseline(rows, name)
    assert {abbreviate(first): abbreviate(second) for first, second in pairs} == expected


def test_a_lead_on_crw_is_also_tested_above_shuffled_sentences(runs, tmp_path):
    command("report", runs["depmatrix"], "--against", "additive", "--out", tmp_path)
    scores = metrics(runs["depmatrix"])
    own, baseline = (
        np.mean([scores[f"{name}/crw/{n}"] - scores[f"{name}/crw/shuffled/{n}"] for n in (1, 2, 4)])
        for name in ("dm_additive", "additive")
    )
    (row,) = read_csv(tmp_path / "tables/context_paired.csv", Row="depmatrix + dm_additive")
    assert float(row["CRW above shuffled"]) == pytest.approx(own - baseline)


def test_a_report_on_the_development_splits_leaves_the_other_alone(runs, tmp_path, capsys):
    shutil.copytree(runs["skipgram"], tmp_path / "run")
    command("report", tmp_path)
    before = files_in(tmp_path / "report")
    command("report", tmp_path, "--dev")
    assert files_in(tmp_path / "report") == before
    assert "development splits" in capsys.readouterr().out
    assert "development splits" in (tmp_path / "report-dev/tables/context.tex").read_text()


def test_runs_that_are_unfinished_or_have_no_predictions_are_named(runs, tmp_path, caplog):
    shutil.rmtree(shutil.copytree(runs["skipgram"], tmp_path / "old") / "predictions")
    (shutil.copytree(runs["joint"], tmp_path / "begun") / "metrics.json").unlink()
    make_report(find_records([tmp_path]), dev=False)
    assert "begun is left out" in caplog.text
    assert "skipgram + additive has a run without predictions/" in caplog.text


def test_long_labels_stay_within_a_plot(runs):
    rows = pool_rows(find_records([runs["depmatrix"]]))
    rows = [dataclasses.replace(row, variant="model.some_setting=0.25, " * 5) for row in rows]
    figure = make_plots(rows, {})["crw"]
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


def test_an_unknown_baseline_is_answered_with_the_rows(compared):
    with pytest.raises(FsldepError, match=r"(?s)No row is called 'glove'.*skipgram \+ additive"):
        compare_with_baseline(pool_rows(find_records([compared])), "glove")


def test_a_table_of_placebos_seldom_has_a_finding():
    random, items = np.random.default_rng(0), np.arange(100)

    def has_finding(lead):
        first, second = (
            [estimate_mean(random.normal(shift, size=100), items) for _ in range(12)]
            for shift in (lead, 0)
        )
        return any(cell.is_finding for cell in format_leads([(first, second)], [""] * 12)[0])

    assert sum(has_finding(0) for _ in range(60)) <= 6  # p alone would give about 28
    assert has_finding(0.5)


def test_a_csv_table_has_a_column_for_each_number():
    score = estimate_mean(np.array([0.25, 0.25]), np.arange(2))
    table = ReportTable("name", "", ["Method", "MRR"], [["a", format_score(score)], ["b", ""]])
    lines = table.csv().decode("utf-8-sig").splitlines()
    assert lines == ["Method,MRR,MRR low,MRR high", "a,0.25,0.25,0.25", "b,,,"]
