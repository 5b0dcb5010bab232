"""Which fit becomes a space's default, and the held-out words that decide it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import toy
from conftest import PARSER, metrics, prepared, quickly, refusal, run, write
from test_fit_checkpoints import interrupting

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.corpus.training import Heldout, TrainingCorpus
from fsldep.evaluation.statistics import is_clear_gain
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot.fitting import fit as fitting
from fsldep.fewshot.learned import ALaCarte, DependencyALaCarte, NeuralALaCarte, SpellingALaCarte
from fsldep.fewshot.registry import choose_default_method
from fsldep.space import FitFolder, ready
from fsldep.space import fits as stored_fits

GOOD = quickly("alacarte", epochs=5)
BAD = [*quickly("alacarte", epochs=1), "fewshot.alacarte.ridge=1e9"]  # which ignores the sentences
SENTENCE = "The wug is with a cat."
TOPICS = [" ".join(topic).split() for topic in toy.TOPICS]


def pair(first, second):
    labels = ["det", "nsubj", "root", "prep", "det", "pobj"]
    return Sentence(["The", first, "is", "with", "a", second], [1, 2, 2, 2, 5, 3], labels)


def pairs(count, topics=6):
    """Each word goes with a word of its topic's partner. A fit learns that, and so it beats
    dep_additive, which nothing does on the usual toy corpus."""
    rng = toy.random.Random(0)
    firsts = [rng.randrange(0, topics, 2) for _ in range(count)]
    return [pair(rng.choice(TOPICS[topic]), rng.choice(TOPICS[topic + 1])) for topic in firsts]


def good(**settings):
    return ALaCarte(fit={"epochs": 5, "batch_words": 32, "sentences": 4}, **settings)


def bad():
    return ALaCarte(ridge=1e9, fit={"epochs": 1})


def evaluate(space, out, *overrides):
    run("evaluate", f"space={space}", "benchmark=heldout", f"out={out}", *overrides)


@pytest.fixture(scope="module")
def corpus_file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("pairs") / "pairs.conllu", toy.to_conllu(pairs(2000)))


@pytest.fixture(scope="module")
def corpus(corpus_file):
    return TrainingCorpus(prepared(corpus_file), min_count=5, lowercase=True, heldout_words=20)


@pytest.fixture(scope="module")
def space(corpus):
    """A cluster of vectors for each topic. It has its own held-out words, and no fit."""
    random, vocabulary, store = np.random.default_rng(0), corpus.vocabulary, corpus.store
    vectors = 0.1 * random.normal(size=(len(vocabulary), 12))
    for words in TOPICS:
        vectors[vocabulary.ids(words)] += random.normal(size=12)
    return fsldep.Space(
        vocabulary=vocabulary,
        vectors=vectors.astype(np.float32),
        labels=store.labels,
        heldout=corpus.heldout,
        model="test",
        parser=PARSER,
        language="en",
        corpus=store.fingerprint,
    )


@pytest.fixture(scope="module")
def foreign(space):
    """The same vectors as if from another tool, so with no held-out words and no corpus."""
    return replace(space, heldout=Heldout([], Sentences.pack([])), corpus="")


@pytest.fixture(scope="module")
def winner(space, corpus):
    return space.fit(corpus, good())


@pytest.fixture
def fits_read(monkeypatch):
    """The reserved words and the unread sentences of each fit from now on."""
    calls, examples = [], fitting.TargetSentences

    def spy(store, vocabulary, reserved, schedule, unseen):
        calls.append(({*reserved}, list(unseen)))
        return examples(store, vocabulary, reserved, schedule, unseen)

    monkeypatch.setattr(fitting, "TargetSentences", spy)
    return calls


def test_a_fit_that_wins_is_the_default_and_one_that_loses_is_not(winner, space, corpus, caplog):
    assert winner.infer("wug", SENTENCE).method == "alacarte"
    loser = space.fit(corpus, bad())
    assert loser.infer("wug", SENTENCE).method == "dep_additive"
    assert loser.infer("wug", SENTENCE, "alacarte").method == "alacarte"
    assert "does not become the default method, as its geometric mean rank is" in caplog.text


def test_the_scores_decide_and_not_the_kind_of_method(winner, corpus):
    untrained = NeuralALaCarte(fit={"epochs": 0.1, "rate": 1e-9})
    assert choose_default_method(winner.fit(corpus, untrained)) == "alacarte"

    other = winner.with_fit("form_context", winner.fits["alacarte"]._replace(priority=0))
    assert choose_default_method(other) == "alacarte"


def test_a_gain_that_could_be_chance_is_no_win():
    noise = np.tile([1.0, -1.0], 8)  # whose mean has a standard error of 0.26, and t is 1.75
    assert is_clear_gain(noise + 0.5)
    assert not is_clear_gain(noise + 0.4)


def test_a_worse_fit_of_the_defaults_name_is_scored_and_does_not_take_over(winner, tmp_path):
    winner.save(folder := tmp_path / "space")
    evaluate(folder, tmp_path / "bad", *BAD, "refit=true")
    after = fsldep.load(folder)
    result = after.infer("wug", SENTENCE)
    assert result.method == "alacarte_earlier"
    assert np.array_equal(result.vector, winner.infer("wug", SENTENCE).vector)
    assert after.fits["alacarte"].settings["ridge"] == 1e9

    evaluate(folder, tmp_path / "all")
    first, both = metrics(tmp_path / "bad"), metrics(tmp_path / "all")
    assert first["alacarte/heldout/4/mrr"] == both["alacarte/heldout/4/mrr"]
    assert first["alacarte/heldout/4/mrr"] < both["alacarte_earlier/heldout/4/mrr"]


@pytest.mark.parametrize(("settings", "default"), [(GOOD, "alacarte"), (BAD, "dep_additive")])
def test_evaluate_holds_words_out_for_a_vector_file(
    space, corpus_file, tmp_path, settings, default
):
    space.export(path := tmp_path / "vectors.txt")
    evaluate(path, tmp_path / "out", *settings, f"data.path={corpus_file}")
    after = fsldep.load(path)
    assert choose_default_method(after) == default
    assert after.fits["alacarte"].calibration


def test_train_does_not_make_a_bad_fit_the_default(small, tmp_path):
    run("train", *small, *BAD, "benchmark=heldout", "trainer.max_epochs=1", f"out={tmp_path}")
    assert "alacarte/heldout/4/mrr" in metrics(tmp_path)
    assert choose_default_method(fsldep.load(tmp_path)) == "dep_additive"


def test_with_too_few_held_out_words_no_fit_becomes_the_default(space, corpus, caplog):
    few = Heldout(space.heldout.words[:3], space.heldout.sentences.first(12))
    assert choose_default_method(replace(space, heldout=few).fit(corpus, good())) == "dep_additive"
    assert "too few held-out words" in caplog.text


def test_a_run_holds_out_only_the_spaces_own_words(space, tmp_path, fits_read):
    space.save(folder := tmp_path / "space")
    evaluate(folder, tmp_path / "out", *GOOD)
    ((_, unseen),) = fits_read
    assert {tuple(s.words) for s in unseen} == {tuple(s.words) for s in space.heldout.sentences}


def chosen_words(space, call):
    """The words that a fit, as `fits_read` recorded it, held out of its corpus."""
    return call[0] - list_reserved_words(space.heldout, "en")


def with_targets(space, name, words, **changes):
    targets = np.sort(space.vocabulary.ids(words))
    return space.with_fit(name, space.fits[name]._replace(targets=targets, **changes))


def test_no_held_out_word_was_a_target_of_the_default_in_any_case_or_shared_row(
    foreign, corpus, fits_read
):
    words, capitalised, shared = (sorted(toy.TOPIC_OF)[n : n + 18] for n in (0, 18, 36))
    more = [word.title() for word in capitalised] + [f"other{word}" for word in shared]
    aliases = {word.upper(): len(foreign.words) + 18 + n for n, word in enumerate(shared)}
    larger = foreign.with_words(more, -foreign.vectors[: len(more)], [1] * len(more))
    cased = replace(larger.vocabulary, lowercase=False, try_lowercase=True, aliases=aliases)
    space = replace(larger, vocabulary=cased, inferred=0)
    earlier = space.fit(corpus, good())
    with_targets(earlier, "alacarte", [*words, *more], priority=0).fit(corpus, good())
    chosen = chosen_words(space, fits_read[-1])
    assert len(chosen) >= 10
    assert not chosen & {*words, *capitalised, *shared}


def test_rare_words_are_held_out_where_the_default_learned_from_the_others(
    foreign, tmp_path, fits_read
):
    rare = set(TOPICS[5])
    sentences = pairs(1500, topics=4) + [pair(word, "horse") for word in TOPICS[5] * 6]
    corpus = write(tmp_path / "corpus.conllu", toy.to_conllu(sentences))
    earlier = foreign.fit(corpus, good())
    with_targets(earlier, "alacarte", set(foreign.words) - rare, priority=0).fit(corpus, good())
    chosen = chosen_words(foreign, fits_read[-1])
    assert len(chosen) >= 10
    assert chosen <= rare


def test_a_spaces_own_words_are_not_used_if_the_default_learned_from_them(winner, corpus, caplog):
    own = winner.heldout.words
    with_targets(winner, "alacarte", own[:5]).fit(corpus, good())
    assert f"The median rank of {len(own) - 5} held-out words" in caplog.text.split("Fitting")[-1]


def test_a_fit_that_goes_on_from_another_has_that_ones_targets_too(
    foreign, corpus, tmp_path, fits_read, monkeypatch
):
    brief = {"epochs": 0.1, "pool_words": 0, "sentences": 2}
    monkeypatch.setattr("fsldep.runtime.fitting.SHORT_FIT", {})
    monkeypatch.setattr("fsldep.runtime.fitting.FURTHER_FIT", {})
    first = foreign.fit(corpus, DependencyALaCarte(fit=brief))
    words = {"dog", *sorted(toy.TOPIC_OF)[:50]}  # the first is a target of the toy DN
    start = with_targets(
        first, "dep_alacarte", words, origin=ready.ORIGIN, priority=stored_fits.LOST
    )
    second = start.fit(corpus)
    assert not chosen_words(foreign, fits_read[-1]) & words
    assert words < {foreign.words[row] for row in second.fits["dep_alacarte"].targets}
    second.save(tmp_path / "space")
    scoring = [f"space={tmp_path / 'space'}", "benchmark=dn", f"out={tmp_path / 'out'}"]
    assert "of a benchmark's targets" in refusal("evaluate", *scoring)


def test_a_fit_stored_with_no_priority_keeps_its_place_and_no_weights_are_read_to_find_it(
    winner, tmp_path, monkeypatch
):
    winner.save(tmp_path)
    arrays, text = stored_fits.read_arrays(FitFolder(tmp_path).path("alacarte"))
    for name in ("alacarte", "form_context", "mine"):
        stored_fits.write_arrays(FitFolder(tmp_path).path(name), arrays, {"about": text["about"]})
    monkeypatch.delattr(stored_fits, "read_arrays")
    assert choose_default_method(fsldep.load(tmp_path)) == "form_context"


def interrupt(space, out, *overrides):
    with pytest.raises(SystemExit):
        evaluate(space, out, *GOOD, interrupting(2), *overrides)
    return out / "fitting" / "alacarte.ckpt"


def test_a_fit_is_not_resumed_with_other_reserved_words(space, tmp_path):
    space.save(folder := tmp_path / "space")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FSLDEP_DATA")  # so that it learns from the benchmarks' targets
        interrupt(folder, tmp_path / "out")
    with pytest.raises(SystemExit, match="the reserved words have changed"):
        evaluate(folder, tmp_path / "out", *GOOD, "resume=true")


def test_a_checkpoint_that_does_not_record_its_reserved_words_resumes_and_holds_out_no_more(
    foreign, corpus_file, tmp_path, fits_read, capsys
):
    foreign.save(folder := tmp_path / "space")
    path = interrupt(folder, tmp_path / "out", f"data.path={corpus_file}")
    checkpoint = torch.load(path, weights_only=True)
    checkpoint["fsldep"]["identity"].pop("the reserved words", None)
    torch.save(checkpoint, path)
    evaluate(folder, tmp_path / "out", *GOOD, f"data.path={corpus_file}", "resume=true")
    assert "Resuming the fit of alacarte after 3 batches" in capsys.readouterr().out
    assert not chosen_words(foreign, fits_read[-1])
    assert choose_default_method(fsldep.load(folder)) == "dep_additive"


def network(kind=DependencyALaCarte, **schedule):
    return kind(fit={"epochs": 1, "batch_words": 32, "sentences": 4} | schedule)


def with_ready_speller(space, corpus, **schedule):
    """The space with a speller and the fit below it, as if they came with fsldep."""
    spelled = space.fit(corpus, network(SpellingALaCarte, **schedule))
    both = spelled.fits[ready.SPELLING_NAME]._replace(origin=ready.ORIGIN, priority=0)
    context = both._replace(
        settings=both.settings | {"spelling": False},
        weights={key: array for key, array in both.weights.items() if "speller" not in key},
    )
    return replace(space, fits={ready.CONTEXT_NAME: context, ready.SPELLING_NAME: both})


@pytest.mark.parametrize("wins", [True, False])
def test_the_ready_speller_goes_on_top_of_the_better_context_fit(wins, space, corpus, tmp_path):
    weak, strong = {"rate": 1e-9}, {"epochs": 30}
    before = with_ready_speller(space, corpus, **(weak if wins else strong))
    before.fit(corpus, network(**(strong if wins else weak))).save(tmp_path / "after")
    after, old = fsldep.load(tmp_path / "after"), before.fits[ready.SPELLING_NAME]

    assert after.infer("wug", SENTENCE).method == ready.SPELLING_NAME
    expected = old.weights | (after.fits[ready.CONTEXT_NAME].weights if wins else {})
    new = after.fits[ready.SPELLING_NAME]
    assert all((new.weights[key] == array).all() for key, array in expected.items())
    assert (new.calibration != old.calibration) == wins
    assert wins or after.fits["dep_alacarte_earlier"].origin == ready.ORIGIN


def test_another_method_meets_the_fit_below_the_ready_speller(space, corpus, caplog):
    after = with_ready_speller(space, corpus, rate=1e-9).fit(corpus, good())
    assert "(dep_alacarte)" in caplog.text
    assert choose_default_method(after) == "alacarte"


def test_evaluate_saves_the_joined_fit_and_saves_it_again_on_resuming(
    space, corpus, tmp_path, capsys
):
    with_ready_speller(space, corpus, rate=1e-9).save(folder := tmp_path / "space")
    untouched = shutil.copytree(folder, tmp_path / "untouched")
    settings = [*quickly("dep_alacarte"), "refit=true"]
    for further in ([], ["resume=true"]):
        shutil.copytree(untouched, folder, dirs_exist_ok=True)
        evaluate(folder, tmp_path / "out", *settings, *further)
        assert FitFolder(folder)[ready.SPELLING_NAME].origin.startswith("your fit")
        (tmp_path / "out" / "metrics.json").unlink()  # as if it had been interrupted
    shown = capsys.readouterr().out
    assert shown.count("Fitting dep_alacarte on") == 1
    assert "Delete both files" in shown
