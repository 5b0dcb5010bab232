"""The fits that come with fsldep, for spaCy's vectors."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import command, metrics, run, space_of

import fsldep
from fsldep.core.sentence import Sentence
from fsldep.fewshot.registry import choose_default_method
from fsldep.parsing.locations import is_installed
from fsldep.space import FitFolder, ready
from fsldep.space.fits import LOST

MEDIUM = "spacy:en_core_web_md"
DRUG = "The nurse gave him a second dose of ___ for the infection."
DOCTOR = "Der ___ untersuchte das kranke Kind."


@pytest.fixture(scope="module")
def medium():
    return fsldep.load(MEDIUM)


def test_the_ready_fits_are_small_and_each_speller_is_on_top_of_its_context_fit():
    fits = FitFolder(ready.FOLDER)
    assert sum(fits.path(name).stat().st_size for name in fits) < 25e6
    spelled = [name for name in fits if fits[name].settings["spelling"]]
    assert spelled == ["de_core_news_lg_spelling", "en_core_web_lg_spelling"]
    for name in spelled:
        both, context = fits[name], fits[name.removesuffix("_spelling")]
        assert both.space == context.space
        assert both.calibration and context.calibration
        assert all((both.weights[key] == array).all() for key, array in context.weights.items())


def pretend_to_be(model, words, monkeypatch, **fits):
    """A space of random vectors that gets a model's ready fits."""
    vectors = np.random.default_rng(0).normal(size=(words, 300))
    space = space_of({f"w{row}": vector for row, vector in enumerate(vectors)})
    fingerprint = FitFolder(ready.FOLDER)[model].space
    monkeypatch.setattr(ready, "fingerprint_first_rows", lambda _: fingerprint)
    return fsldep.Space.of(ready.with_ready_fits(replace(space, fits=fits)))


@pytest.mark.parametrize(
    ("words", "default"), [(25_000, "dep_alacarte_spelling"), (24_999, "dep_alacarte")]
)
def test_the_speller_is_the_default_wherever_it_can_be_loaded(words, default, monkeypatch):
    space = pretend_to_be("en_core_web_lg", words, monkeypatch)
    result = space.infer("wug", Sentence(["w7", "wug"], [1, 1], ["det", "root"]))
    assert (result.method, result.status) == (default, "ok")


@pytest.mark.parametrize("name", ["dep_alacarte", "dep_alacarte_lm", "form_context"])
@pytest.mark.parametrize("priority", [0, LOST])
def test_a_users_own_fit_stays_the_default_unless_it_lost(name, priority, monkeypatch):
    own = FitFolder(ready.FOLDER)["en_core_web_md"]._replace(origin="", priority=priority)
    space = pretend_to_be("en_core_web_lg", 25_000, monkeypatch, **{name: own})
    assert choose_default_method(space) == ("dep_alacarte_spelling" if priority == LOST else name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "word", "sentence", "near", "false_friend", "contradiction"),
    [
        (
            "en_core_web_lg",
            "zorvastatin",
            DRUG,
            "statin",
            "banana",
            "Doctors diagnosed ___ in the infant.",
        ),
        ("de_core_news_lg", "Mondarzt", DOCTOR, "rzt", "Banane", DOCTOR),
    ],
    ids=["English", "German"],
)
def test_a_ready_speller_follows_a_name_unless_the_sentence_contradicts_it(
    model, word, sentence, near, false_friend, contradiction
):
    if not is_installed(model):
        pytest.skip(f"{model} is not installed")
    space = fsldep.load(f"spacy:{model}")
    assert sum(near in other for other, _ in space.infer(word, sentence).neighbours()) >= 3
    context, alone, both = (
        {*dict(space.infer(false_friend, *given).neighbours())}
        for given in ([contradiction, "dep_alacarte"], [[]], [contradiction])
    )
    assert len(both & context) > len(both & alone)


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
