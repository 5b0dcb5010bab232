"""The methods that read with a language model, on the real DistilBERT and on tiny models."""

import dataclasses
import shutil

import numpy as np
import pytest
import toy
from conftest import SMALL_CRW, command, config, metrics, poison, quickly, run, write
from language import DRINK, EXACT, HUNT, SPACE, WORDS, contexts_of, save_tiny_model, shares

import fsldep
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot.language import LanguageALaCarte, Substitutes
from fsldep.fewshot.language.model import LanguageModel
from fsldep.fewshot.language.substitutes import SlotReader
from fsldep.runtime.scoring import make_methods
from fsldep.space import Fit, unit

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_hub")]


def test_substitutes_are_weighed_as_the_docs_say():
    from transformers import pipeline

    predictions = pipeline("fill-mask", Substitutes().find_reader(SPACE).name)(
        HUNT.replace("___", "[MASK]"), top_k=400
    )
    probabilities = {each["token_str"]: each["score"] for each in predictions}
    weights = {
        w: (probabilities[w] * r**0.5) ** (1 / 2)
        for r, w in enumerate(WORDS[1:], 2)
        if w in probabilities
    }
    length = np.linalg.norm(list(weights.values()))
    found = shares("wug", HUNT, rarity=0.5, temperature=2)
    assert found == pytest.approx({word: w / length for word, w in weights.items()}, abs=0.01)
    assert len(found) >= 3


def test_no_substitute_is_the_target_its_alias_or_its_inflection():
    assert {"mice", "mouse", "rats"} <= shares("wug", HUNT).keys()
    assert not {"mice", "mouse"} & shares("Mouse", HUNT).keys()
    assert "rats" not in shares("rat", HUNT)
    assert "coffee" not in shares("coffeed", DRINK)
    aliased = dataclasses.replace(SPACE.vocabulary, aliases={"wug": WORDS.index("tea")})
    assert "tea" in shares("wug", DRINK)
    assert "tea" not in shares("wug", DRINK, dataclasses.replace(SPACE, vocabulary=aliased))


def test_a_sentence_without_its_slot_gives_nothing():
    assert not shares("wug", "She drank a cup of hot milk .")


def test_centring_takes_away_the_mean_of_the_models_other_words():
    plain, centred = (
        Substitutes(**EXACT, centring=centring).encode(SPACE, contexts_of("paris", DRINK))[0]
        for centring in (0, 0.5)
    )
    # Of the rest, "the" is a stop word, and the model spells "rodent" and "coffees" in pieces.
    others = np.isin(WORDS, ["mice", "mouse", "rats", "birds", "coffee", "tea"])
    expected = plain / plain.sum() - 0.5 * others / others.sum()  # each word is an axis
    assert centred == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)


def test_the_default_model_goes_by_the_spaces_language(monkeypatch):
    def refuse(name, *_):
        raise fsldep.FsldepError(name)

    monkeypatch.setattr("fsldep.fewshot.language.substitutes.load_language_model", refuse)
    method, french = Substitutes(), dataclasses.replace(SPACE, language="fr")
    for space, expected in [(french, "multilingual"), (SPACE, "distilbert")]:
        with pytest.raises(fsldep.FsldepError, match=expected):
            method.encode(space, contexts_of("wug", HUNT))
    assert Substitutes(model="mine").choose_settings(french) == {"model": "mine"}
    (learned,) = make_methods(config("fewshot=dep_alacarte_lm"), [], "test", "fr")
    assert "multilingual" in learned.settings["model"]  # which is what its fit stores
    with pytest.raises(fsldep.FsldepError, match="multilingual"):
        learned.prepare()


@pytest.mark.parametrize("name", ["infer", "harvest", "compare", "change"])
def test_each_command_reads_with_the_model_that_it_is_given(name, tmp_path, monkeypatch):
    fsldep.Space.of(SPACE).save(space := tmp_path / "space")
    rows = [f"{n % 2},a tea wug birds {word}" for n, word in enumerate(WORDS * 2)]
    table = write(tmp_path / "table.csv", "\n".join(["year,text", *rows]))
    arguments = {
        "infer": ["wug", "a tea wug birds"],
        "harvest": [table, "--out", tmp_path / "out", "--workers", 1],
        "compare": [table, "--words", "wug", "--formula", "year", "--controls", 0],
        "change": [table, "--words", "wug", "--by", "year"],
    }
    used, read = set(), LanguageModel.read
    monkeypatch.setattr(LanguageModel, "read", lambda m, texts: used.add(m.name) or read(m, texts))
    command(name, space, *arguments[name], "--model", model := save_tiny_model(tmp_path / "model"))
    assert used == {model}


def test_a_model_is_refused_by_a_method_that_would_not_use_it():
    space = fsldep.Space.of(SPACE)
    learned = LanguageALaCarte(model="first")
    fitted = Fit(learned.kind, learned.settings, 0, space.fingerprint, [], np.arange(0), {})
    space = space.with_fit(learned.name, fitted)
    causes = {"additive": "takes no", learned.name: "fitted with first", Substitutes(): "itself"}
    for method, cause in causes.items():
        with pytest.raises(fsldep.FsldepError, match=cause):
            space.infer("wug", HUNT, method, model="second")


SMALL_LM = [*quickly("dep_alacarte_lm", epochs=15)[1:], "fewshot.dep_alacarte_lm.fit.pool_words=50"]
FEW = ["benchmark=[dn,crw]", "evaluation.dev=false", *SMALL_CRW]


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("language") / "run"
    shrunk = [*SMALL_LM, *FEW, "data.heldout_words=12", "model.dim=20"]
    run("train", "experiment=best_lm", *small, *shrunk, f"out={out}")
    return out


def test_best_lm_fits_and_a_report_keeps_its_tier_apart(trained, tmp_path, capsys):
    assert metrics(trained)["dep_alacarte_lm/crw/4"] > 0.45
    shutil.copytree(trained, tmp_path / "a")
    run(
        "evaluate",
        f"space={trained}",
        "fewshot=[additive,substitutes]",
        *FEW,
        f"out={tmp_path / 'b'}",
    )
    assert "with a language model" in capsys.readouterr().out
    command("report", tmp_path)
    context, language = (
        capsys.readouterr().out.split("CRW's controls")[0].split("With a language model")
    )
    assert [name in context for name in ("additive", "substitutes", "_lm")] == [True, False, False]
    assert [name in language for name in ("additive", "substitutes", "_lm")] == [False, True, True]


@pytest.mark.parametrize("method", ["substitutes", "dep_alacarte_lm"])
def test_a_targets_stored_vector_is_never_read(trained, method):
    space, text = fsldep.load(trained), "The hungry dog chases a cat near the horse."
    result = space.infer("dog", text, method)
    assert np.array_equal(result.vector, poison(space, ["dog"]).infer("dog", text, method).vector)
    assert toy.TOPIC_OF[result.neighbours(1)[0][0]] == toy.TOPIC_OF["dog"]
    assert sum(share for _, share in result.explain().contributions[0]) == pytest.approx(1)


def test_the_joined_method_reads_words_that_the_space_lacks(trained):
    space = fsldep.load(trained)
    texts = "She plays jazz on her ___.", "We swam across the ___."
    assert not np.allclose(*(space.infer("wug", text).vector for text in texts), atol=0.01)


def test_the_joined_method_moves_towards_its_substitutes(trained, monkeypatch):
    """The parse and the model's state stay the same, and only the substitutes are changed."""
    space, read = fsldep.load(trained), SlotReader.read

    def infer_with_substitute(word):
        def read_one_substitute(*arguments):
            found = read(*arguments)
            return found._replace(rows=np.full_like(found.rows, space.words.index(word)))

        monkeypatch.setattr(SlotReader, "read", read_one_substitute)
        return unit(space.infer("wug", "They saw the ___.", "dep_alacarte_lm").vector)

    dog, car = unit(space.vectors[space.vocabulary.ids(["dog", "car"])])
    shift = infer_with_substitute("dog") - infer_with_substitute("car")
    assert shift @ unit(dog - car) > 0.2


def test_fitting_takes_no_reserved_word_as_a_substitute(trained, toy_file):
    space = fsldep.load(trained)
    schedule = {"epochs": 2, "pool_words": 20, "sentences": 2, "pool_share": 1}
    first, second = (
        each.fit(toy_file, LanguageALaCarte(fit=schedule)).fits["dep_alacarte_lm"].weights
        for each in (space, poison(space, list_reserved_words(space.heldout, "en")))
    )
    assert all(np.array_equal(array, second[key]) for key, array in first.items())


def test_a_fit_in_one_step_can_be_saved_and_opened(runs, toy_file, tmp_path):
    schedule = {"epochs": 1, "pool_words": 5, "sentences": 2}
    space = fsldep.load(runs["skipgram"]).fit(toy_file, LanguageALaCarte(name="mine", fit=schedule))
    space.save(tmp_path / "space")
    assert fsldep.load(tmp_path / "space").infer("wug", HUNT, "mine").status == "ok"
