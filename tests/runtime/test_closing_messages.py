"""What a run prints at its end."""

import re

import numpy as np
import pytest
from conftest import metrics, quickly, run, write

import fsldep

MEDIUM = "spacy:en_core_web_md"


@pytest.mark.slow
def test_a_first_run_ends_with_an_inference_and_the_next_command(toy_file, tmp_path, capsys):
    small = [f"pretrained.vectors={MEDIUM}", f"data.path={toy_file}", "trainer.max_epochs=1"]
    run("train", "experiment=first", *small, "benchmark=chimera", f"out={tmp_path}")
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("is most like", "comes with fsldep", f"infer {tmp_path}"))
    ours, theirs = (fsldep.load(each).vocabulary.counts for each in (tmp_path, MEDIUM))
    assert np.array_equal(ours, theirs)


def test_a_score_on_few_items_comes_with_a_warning(runs, tmp_path, capsys):
    pairs = write(tmp_path / "pairs.txt", "dog cat 9\ndog bus 1\n" + "dog zzz 5\n" * 8)
    run(
        "evaluate",
        f"space={runs['skipgram']}",
        "benchmark=pairs",
        f"benchmark.pairs.path={pairs}",
        f"out={tmp_path / 'a'}",
    )
    assert "covers only 20% of similarity/pairs" in capsys.readouterr().out


def test_a_redirected_run_has_a_line_for_each_epoch_and_its_log_has_the_scores(
    start, small, tmp_path
):
    job = start("train", *small, *quickly("alacarte"), "out=run", FSLDEP_CACHE=str(tmp_path / "c"))
    shown, log = job.output(), (tmp_path / "run" / "run.log").read_text()
    assert b"\r" not in job.log.read_bytes()
    assert re.findall(r"(?m)^Epoch (\d): loss", shown) == ["0", "1"]
    mrr = f"{metrics(tmp_path / 'run')['alacarte/dn/mrr']:.3f}"
    assert all(re.search(f"DN, MRR.*{mrr}", text) for text in (shown, log))
