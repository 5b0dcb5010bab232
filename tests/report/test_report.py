"""Intervals, paired tests, and the report."""

import json
import os
import shutil

import numpy as np
import pytest
from conftest import SMALL_CRW, command, metrics, quickly, run
from scipy import stats

from fsldep.evaluation import statistics
from fsldep.report.rows import find_records, pool_rows
from fsldep.report.tables import ReportTable

ITEMS = np.arange(300)
X, Y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 300).T


def spearman(x, y):
    return stats.spearmanr(x, y).statistic


@pytest.mark.parametrize(
    ("ours", "theirs", "data"),
    [
        (statistics.estimate_mean, np.mean, [X]),
        (statistics.estimate_median, np.median, [X]),
        (statistics.estimate_spearman, spearman, [X, Y]),
    ],
)
def test_intervals_are_scipys(ours, theirs, data):
    settings = {"paired": True, "method": "percentile", "n_resamples": 1000, "rng": 1}
    expected = stats.bootstrap(data, theirs, **settings).confidence_interval
    assert ours(*data, ITEMS) == pytest.approx(theirs(*data))
    assert ours(*data, ITEMS).interval == pytest.approx(expected, abs=0.025)


def test_copies_of_an_item_do_not_narrow_an_interval():
    repeated = statistics.estimate_mean(np.repeat(X, 4), np.repeat(ITEMS, 4))
    assert repeated.interval == pytest.approx(statistics.estimate_mean(X, ITEMS).interval)


def test_a_paired_test_finds_a_small_steady_lead_but_not_noise():
    first, steady, noisy = (
        statistics.estimate_mean(v, ITEMS) for v in (X, X + 0.01, Y - Y.mean() + X.mean())
    )
    assert statistics.compute_paired_p(first, steady) < 0.01
    assert statistics.compute_paired_p(first, noisy) > 0.5
    assert statistics.compute_paired_p(first, first) == 1


def test_a_test_of_several_seeds_allows_for_their_luck():
    random = np.random.default_rng(0)

    def train(name, shifts):
        runs = [statistics.estimate_mean(X + shift, ITEMS) for shift in shifts]
        return statistics.average_seeds(runs, [name])

    luck = random.normal(0, 0.01, (100, 2, 8))  # which moves all of a seed's items alike
    p = [statistics.compute_paired_p(train("a", a), train("b", b)) for a, b in luck]
    assert np.mean(np.less(p, 0.05)) < 0.15  # and 1 if only the items were drawn
    same_spaces = train("a", luck[0, 0]), train("a", luck[0, 0] + 0.001)
    assert statistics.compute_paired_p(*same_spaces) < 0.01


def test_every_score_has_an_interval(learned_run):
    intervals = json.loads((learned_run / "intervals.json").read_text())
    plain = {key for key in metrics(learned_run) if "coverage/" in key}
    assert metrics(learned_run).keys() - intervals.keys() == plain | {
        "vocabulary_size",
        "chance_mrr",
        "seen_crw",
        "dev/seen_crw",
    }
    assert all(low <= high for low, high in intervals.values())


@pytest.fixture(scope="module")
def folder(learned_run, tmp_path_factory):
    """Three seeds of alacarte, one of them scored twice, and one of another window."""
    folder = tmp_path_factory.mktemp("runs")
    shutil.copytree(learned_run, folder / "trained")
    shared = [f"space={folder / 'trained'}", *SMALL_CRW, *quickly("alacarte")]
    run("evaluate", "-m", "seed=0,1,2", *shared, f"out={folder / 'seeds'}")
    run("evaluate", *shared, "fewshot.alacarte.window=1", f"out={folder / 'narrow'}")
    return folder


@pytest.mark.slow
def test_seeds_are_pooled_and_other_settings_are_not(folder):
    rows = {
        row.variant: row for row in pool_rows(find_records([folder])) if row.method == "alacarte"
    }
    narrow = rows.pop("window=1")
    (pooled,) = rows.values()
    assert (pooled.seeds, narrow.seeds) == (3, 1)
    seeds = [metrics(folder / "seeds" / str(job))["alacarte/dn/mrr"] for job in range(3)]
    assert pooled.scores["dn/mrr"] == pytest.approx(np.mean(seeds))


def test_the_report_keeps_spelling_apart_and_sends_the_same_to_wandb(
    folder, tmp_path, wandb_in_process
):
    os.environ["WANDB_MODE"] = "offline"
    command("report", folder, "--out", tmp_path, "--wandb", "test")
    context, spelling = (tmp_path / "report.md").read_text().split("With spelling")
    assert "form_context" in spelling
    assert "form_context" not in context
    assert "Preda and Emerson" in context
    assert "paired bootstrap" in context
    (media,) = tmp_path.glob("wandb/offline-run-*/files/media")
    for name in ("crw", "dn_ranks", "beside_paper"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert list(media.glob(f"images/report/{name}*.png"))
    table = json.loads(next(media.glob("table/report/spelling_[0-9]*")).read_text())
    assert all(cell in spelling for row in table["data"] for cell in row)


def test_a_run_with_only_its_metrics_is_reported_without_intervals(runs, tmp_path, capsys):
    shutil.copy(runs["skipgram"] / "metrics.json", tmp_path)
    command("report", tmp_path)
    (line,) = [
        line
        for line in capsys.readouterr().out.splitlines()
        if "| unknown + additive" in line and "(p" not in line
    ][:1]
    assert f"{metrics(tmp_path)['additive/dn/mrr']:.3f}".lstrip("0") + " |" in line


def test_users_text_stays_text_in_a_table():
    table = ReportTable("name", "", ["a_b"], [["<script>|*x*\n_y_"]])
    assert table.markdown().splitlines()[::2] == ["| a_b |", r"| \<script\>\|\*x\* \_y\_ |"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no finished run"), ("{", "damaged"), ("[1]", "damaged"), ("{}", "no few-shot scores")],
)
def test_a_folder_with_nothing_to_report_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "metrics.json").write_text(content)
    with pytest.raises(SystemExit, match=message):
        command("report", tmp_path)
