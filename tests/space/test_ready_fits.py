"""The fits that come with fsldep, for spaCy's vectors."""

import numpy as np
import pytest
from conftest import command, metrics, run

import fsldep
from fsldep.space import FitFolder, ready

MEDIUM = "spacy:en_core_web_md"
DRUG = "The nurse gave him a second dose of ___ for the infection."


@pytest.fixture(scope="module")
def medium():
    return fsldep.load(MEDIUM)


def test_the_ready_fits_are_small_and_read_nothing_but_context():
    fits = FitFolder(ready.FOLDER)
    assert list(fits) == ["en_core_web_lg", "en_core_web_md"]
    assert sum(fits.path(name).stat().st_size for name in fits) < 12e6
    assert not any(each.settings["spelling"] for each in fits.values())


@pytest.mark.slow
def test_spacys_vectors_use_their_ready_fit_and_say_so(medium, capsys):
    command("infer", MEDIUM, "zorvex", DRUG)
    assert (
        "dep_alacarte (the fit that comes with fsldep), with confidence 0."
        in capsys.readouterr().out
    )
    vector = medium.infer("zorvex", DRUG).vector
    kinds = medium.vectors[medium.vocabulary.ids(["antibiotics", "nurse", "hospital"])]
    assert (kinds @ vector / np.linalg.norm(kinds, axis=1)).argmax() == 0
    assert fsldep.load(MEDIUM, limit=5000).infer("zorvex", DRUG).method == "dep_alacarte"


@pytest.mark.slow
def test_evaluate_takes_the_ready_fit_with_no_corpus(medium, tmp_path):
    run(
        "evaluate",
        f"space={MEDIUM}",
        "fewshot=dep_alacarte",
        "benchmark=chimera",
        f"out={tmp_path}",
    )
    assert metrics(tmp_path)["dep_alacarte/chimera/l6"] > 0.3
    assert not (tmp_path / "methods").exists()
