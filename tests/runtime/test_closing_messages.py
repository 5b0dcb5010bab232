"""What a run prints at its end."""

import numpy as np
import pytest
from conftest import run, write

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
