"""A confidence is the rate of hits, whatever sentences a user brings."""

import dataclasses
import random

import numpy as np
import pytest
import toy
from conftest import poison, space_of, write
from scipy.special import expit

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Additive, Contexts
from fsldep.fewshot.learned import ALaCarte
from fsldep.fewshot.registry import prepare_method
from fsldep.inference import calibration, correction
from fsldep.inference.calibration import TrialMaker, calibrate, fit_logistic, mark_fair_words
from fsldep.inference.confidence import KnownWords, find_calibration
from fsldep.inference.evidence import ContentWords, _match_words, measure_evidence
from fsldep.inference.harvest import _match_counts
from fsldep.space import unit

pytestmark = pytest.mark.slow

INFORMATIVE = [
    "The nurse gave him a second dose of ___ for the infection.",
    "She takes ___ tablets for her pain.",
    "Doctors prescribe ___ against fever.",
]
EMPTY = [  # none of which is among those of the calibration
    "Click here to read more about ___.",
    "We will talk about ___ next week.",
    "Find out more about ___ on our site.",
    "Many readers have asked about ___.",
]


@pytest.fixture(scope="module")
def medium():
    return fsldep.load("spacy:en_core_web_md")


@pytest.mark.parametrize("method", ["dep_alacarte", "dep_additive"])
def test_sentences_that_say_nothing_give_little_confidence(medium, method):
    rng, words = random.Random(0), [word for word in medium.words if word.isalpha()]
    noise = [" ".join([*rng.sample(words, 6), "___", *rng.sample(words, 6)]) for _ in range(32)]
    given = {"a": EMPTY, "b": EMPTY[:1] * 4, "c": noise, "d": INFORMATIVE, "e": "None."}
    *useless, informative, none = (each.confidence for each in medium.infer_many(given, method))
    assert none == 0 < max(useless) < 0.2
    assert informative > 0.4


def test_repeating_sentences_adds_no_confidence(medium):
    copies = [f"{n}. {INFORMATIVE[1]}".replace("pain", f"pain, {n} times") for n in range(16)]
    given = {"a": INFORMATIVE, "b": INFORMATIVE * 3, "c": INFORMATIVE[1], "d": copies}
    three, repeated, one, template = (each.confidence for each in medium.infer_many(given))
    assert repeated == pytest.approx(three, abs=0.05)
    assert template < one + 0.15


@pytest.mark.parametrize("method", ["dep_alacarte", "dep_additive"])
def test_variants_of_an_empty_sentence_give_little_confidence(medium, method):
    given = {
        f"wug{at}": [text, f"Today, {text}", f"Well, {text} Thanks", f"Okay: {text}"]
        for at, text in enumerate(EMPTY)
    }
    assert np.mean([each.confidence for each in medium.infer_many(given, method)]) < 0.2


@pytest.mark.parametrize("method", ["dep_alacarte", "dep_additive"])
@pytest.mark.parametrize("text", [*EMPTY, "Click here for ___."])
def test_variants_of_an_empty_sentence_add_nothing_to_the_first(medium, method, text):
    variants = [f"Today, {text}", f"Well, {text} Thanks", f"Okay: {text}", f"Thanks, {text}"]
    for given in ([text, *variants], [*variants, text], variants):
        first, together = medium.infer_many({"wug": given[0], "blick": given}, method)
        assert together.confidence < first.confidence + 0.05


@pytest.mark.parametrize("text", ["She takes ___ tablets for her pain!", "___!"])
def test_a_confidence_does_not_depend_on_other_words_sentences(medium, text):
    assert medium.row("!") == medium.row("bro")
    alone = medium.infer("wug", text, "dep_additive")
    together, _ = medium.infer_many({"wug": text, "blick": "My bro likes ___"}, "dep_additive")
    assert together.confidence == pytest.approx(alone.confidence, abs=1e-4)


def test_german_has_empty_sentences_for_its_trials_and_its_features():
    vectors = {"n": [0, 1], "Thema": [1, 0], "s": [0, -1], "w": [-1, 0]}
    space = space_of(vectors)
    space = dataclasses.replace(
        space, vocabulary=dataclasses.replace(space.vocabulary, lowercase=False)
    )
    german, french = (dataclasses.replace(space, language=code) for code in ("de", "fr"))
    examples = {f"Wug{n}": [flat(f"Wug{n}", "n")] for n in range(20)}
    empty = [t for t in TrialMaker(german, examples) if len(t.sentences[0].words) > 3]
    assert empty and all(t.word in t.sentences[0].words and not t.informative for t in empty)
    assert not TrialMaker(french, examples).empty
    contexts = Contexts.build(Sentences.pack([flat("wug", "n")]), ["wug"], space.vocabulary)
    assert ContentWords(german, contexts).empty_direction == pytest.approx([1, 0])


def test_english_has_a_general_calibration_of_its_own():
    space = space_of({"n": [0, 1], "e": [1, 0]})
    english, german, french = (
        find_calibration(dataclasses.replace(space, language=language), Additive()).to_list()
        for language in ("en", "de", "fr")
    )
    assert english != german == french


def flat(*words):
    return Sentence(words, [0] * len(words), ["dep"] * len(words))


def test_the_evidence_is_that_of_its_definition():
    """The four directions cancel, so centring leaves them as they are."""
    space = space_of({"n": [0, 1], "e": [1, 0], "s": [0, -1], "w": [-1, 0]})
    sentences = [
        flat("wug", "n", "e"),
        flat("wug", "n"),
        flat("n", "wug"),
        flat("wug", "s", "n", "e"),
    ]
    contexts = Contexts.build(Sentences.pack(sentences), ["wug"] * 4, space.vocabulary)
    method = Additive(negatives=0, threshold=None, window=None)
    codes = method.encode(space, contexts)
    agreeing, mixed = measure_evidence(space, method, contexts, codes, [[0, 1, 2], [1, 3]])
    assert (agreeing.agreement, mixed.agreement) == pytest.approx((0.5**0.5, 0))
    words = ContentWords(space, contexts)
    assert (agreeing.sentences, mixed.sentences) == ([0, 1], [1, 3])
    related, opposed = words.measure([0, 1]), words.measure([1, 3])
    assert (related.words, related.pairs, opposed.pairs, opposed.variety) == (2, 1, 3, 3 / 4)
    assert opposed.cohesion < related.cohesion == 0


def test_a_copy_is_no_more_evidence_with_other_rounding_or_other_stop_words(medium):
    padded = "and then the wug also eats all of her own seeds"
    texts = ["a wug eats seeds", "a wug eats grass", "a wug eats seeds", padded]
    sentences = Sentences.pack(flat(*text.split()) for text in texts)
    contexts, method = Contexts.build(sentences, ["wug"] * 4, medium.vocabulary), Additive()
    assert not _match_words(contexts.mark_words())[0, 3]  # so only its code can give it away
    codes = method.encode(medium, contexts)
    codes[2:, 0] *= 1.001, 1.002
    (evidence,) = measure_evidence(medium, method, contexts, codes, [range(4)])
    assert evidence.sentences == [0, 1]


@pytest.mark.parametrize("method", ["dep_alacarte", "dep_additive", "substitutes"])
def test_near_copies_are_no_more_evidence_and_no_senses(medium, method):
    starts = ["Yesterday morning, ", "Last night, ", "And "]
    variants = [start + text for text in INFORMATIVE[:2] for start in starts]
    result = medium.infer("wug", variants, method)
    assert result._batch.evidence[0].sentences == [0, 3]
    assert "senses" not in result.message


@pytest.mark.parametrize(
    ("first", "second", "distinct"),
    [
        ("big wug eats green seeds", "Big wug , eats GREEN seeds daily !", 1),
        ("wug eats seeds", "and wug eats seeds", 1),
        ("wug eats seeds", "yesterday wug eats seeds", 1),
        ("wug eats seeds", "wug eats seeds and some of the grain", 2),  # whose vectors are close
        ("wug eats seeds and some of the grain", "wug eats seeds", 2),
        ("the wug is a kind of sparrow", "the wug is a kind of guitar", 2),  # whose words are close
    ],
)
def test_near_copies_are_close_in_both_words_and_vector(medium, first, second, distinct):
    result = medium.infer("wug", [first, second])
    assert len(result._batch.evidence[0].sentences) == distinct


def test_single_sentences_are_not_compared(medium, monkeypatch):
    monkeypatch.delattr(Contexts, "mark_words")
    assert all(each.confidence for each in medium.infer_many({"a": EMPTY[0], "b": EMPTY[1]}))


def test_sentences_of_stop_words_are_distinct_to_a_method_that_reads_those(medium):
    verbs = ["She will ___ him.", "They have to ___ it.", "Do not ___ me.", "We never ___ them."]
    nouns = [
        "It is in the ___.",
        "They are at the ___.",
        "He was on the ___.",
        "Put it into the ___.",
    ]
    assert "1, 2, 3, 4 against 5, 6, 7, 8" in medium.infer("wug", verbs + nouns).message


def test_sentences_that_agree_have_that_feature():
    topics = Topics(1)
    own, others = topics.sentences(700, 4), [topics.sentences(row, 1)[0] for row in range(4)]
    mixed = [each._replace(words=["wug", *each.words[1:]]) for each in others]
    results = topics.space.infer_many({topics.words[700]: own, "wug": mixed})
    agreeing, differing = (r._batch.features(r._place, None).agreement for r in results)
    assert agreeing > 3 > 1 > differing


def test_the_regression_finds_the_true_coefficients_under_a_ceiling():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(9000), rng.normal(size=9000)])
    ceilings = rng.uniform(0.6, 1, 9000)
    hits = rng.random(9000) < ceilings * expit(features @ [-1, 2])
    assert fit_logistic(features, hits, np.zeros(2), 1, ceilings) == pytest.approx(
        [-1, 2], abs=0.15
    )


class Topics:
    """A space of 120 topics with 10 words each, of which the first 5 are common. In a sentence,
    each word is from the topic with the chance `purity`."""

    def __init__(self, purity):
        self.rng, self.purity = np.random.default_rng(0), purity
        centres = self.rng.normal(size=(120, 30))
        self.words = ["x" + "".join(chr(97 + int(d)) for d in f"{n:04}") + "o" for n in range(1200)]
        vectors = np.tile(centres, (10, 1)) + self.rng.normal(size=(1200, 30)) / 2
        space = space_of(dict(zip(self.words, vectors, strict=True)), [*range(2000, 800, -1)])
        self.space = fsldep.Space.of(dataclasses.replace(space, language="xx"))

    def sentences(self, row, count):
        own = row % 120 + 120 * self.rng.integers(5, size=(count, 6))
        rows = np.where(
            self.rng.random(own.shape) < self.purity, own, self.rng.integers(600, size=own.shape)
        )
        return [flat(self.words[row], *(self.words[r] for r in each)) for each in rows]

    def harvest(self, folder):
        """Words from the last 200 rows, and whether each is a hit."""
        parses = [s for row in range(600, 1200) for s in self.sentences(row, 2 + row % 7)]
        corpus = write(folder / "corpus.conllu", toy.to_conllu(parses))
        results = self.space.harvest(corpus, self.words[1000:], min_count=2)
        hits = [r.word in dict(self.space.neighbours(r.vector, 12, raw=True)) for r in results]
        return np.array([each.confidence for each in results]), np.array(hits)


@pytest.mark.parametrize("purity", [0.08, 0.35])
def test_a_harvests_confidence_is_its_corpuss_rate_of_hits(purity, tmp_path):
    confidences, hits = Topics(purity).harvest(tmp_path)
    assert abs(hits.mean() - 0.5) > 0.1  # or inverted labels would pass
    assert confidences.mean() == pytest.approx(hits.mean(), abs=0.08)
    assert confidences[hits].mean() > confidences[~hits].mean() + 0.1


def test_known_words_with_like_vectors_speak_for_a_word_but_not_for_itself():
    vectors, hits = np.array([[1, 0], [1, 0], [0, 1]]), np.array([True, True, False])
    known = KnownWords(np.array(["a", "b", "c"]), vectors, hits)
    assert known.compare("new", vectors[0]) == pytest.approx((2 / 3, 1 / 3))
    assert known.compare("new", vectors[2]) == pytest.approx((1 / 3, -2 / 3))
    assert known.compare("c", vectors[2]) == pytest.approx((0, 0))


def test_a_harvest_calibrates_on_other_words_than_it_infers(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(correction, "TrialMaker", lambda *a: seen.extend(a[1]) or TrialMaker(*a))
    (topics := Topics(0.3)).harvest(tmp_path)
    assert sorted(seen) == topics.words[600:1000]


def test_the_known_words_are_about_as_frequent_as_the_new_ones():
    counts = np.repeat([5, 40], 500)
    assert np.mean(counts[_match_counts(counts, np.full(50, 33), 100)] == 40) > 0.9


def test_a_few_words_bad_luck_moves_the_calibration_little():
    topics, method = Topics(0.5), Additive()
    unlucky = {topics.words[row]: topics.sentences(row + 1, 8) for row in range(600, 604)}
    unlucky = {w: [s._replace(words=[w, *s.words[1:]]) for s in own] for w, own in unlucky.items()}
    result = topics.space.infer(topics.words[700], topics.sentences(700, 8), method)
    features = np.array(result._batch.features(0, None))
    assert calibrate(topics.space, method, unlucky).predict(features) > 0.6 * result.confidence


def test_a_fits_targets_do_not_stand_in_for_new_words(learned_run):
    space = fsldep.load(learned_run)
    learned, fixed = (
        mark_fair_words(space, prepare_method(space, m)) for m in ("alacarte", "additive")
    )
    targets = space.fits["alacarte"].targets
    assert (learned[targets].any(), fixed[targets].any()) == (False, True)


def test_trials_cover_the_range_and_shuffled_ones_get_little_confidence():
    topics = Topics(0.5)
    examples = {topics.words[row]: topics.sentences(row, 32) for row in range(600, 700)}
    trials = [*TrialMaker(topics.space, examples)]
    for informative in (True, False):
        sizes = {len(each.sentences) for each in trials if each.informative == informative}
        assert {1, 2, 4, 32} <= sizes
    assert all(each.word in sentence.words for each in trials for sentence in each.sentences)
    method = Additive()
    found, inferences = (
        calibrate(topics.space, method, examples),
        calibration.infer_trials(topics.space, method, trials),
    )
    features, informative, _ = calibration.score_trials(inferences, trials)
    assert (
        found.predict(features[~informative]).mean()
        < 0.2
        < 0.6
        < found.predict(features[informative]).mean()
    )


def test_useless_sets_are_no_larger_than_the_real_ones():
    topics = Topics(0.5)
    trials = TrialMaker(topics.space, {topics.words[r]: topics.sentences(r, 4) for r in range(30)})
    assert max(len(each.sentences) for each in trials if not each.informative) == 4


def test_a_harvest_names_a_method_that_is_not_fitted(tmp_path):
    with pytest.raises(fsldep.FsldepError, match="has not been fitted"):
        Topics(0.5).space.harvest(write(tmp_path / "a.txt", "A wug."), method=ALaCarte())


def test_a_words_stored_vector_plays_no_part_in_its_confidence(learned_run):
    space, text = fsldep.load(learned_run), "The furry dog chases a cat near the horse."
    found = [each.infer("dog", text).confidence for each in (space, poison(space, ["dog"]))]
    assert 0 < found[0] == found[1]


def test_a_fit_has_its_own_calibration_unless_that_is_for_other_features(learned_run):
    space = fsldep.load(learned_run)
    fitted = space.fits["alacarte"]
    own, general, released = (
        space.with_fit("alacarte", fitted._replace(calibration=coefficients))
        .infer("wug", "The furry wug chases a cat.", "alacarte")
        .confidence
        for coefficients in (fitted.calibration, (), [9.0] * 10)
    )
    assert own != general == released


def test_a_spelling_changes_the_vector_but_neither_the_confidence_nor_its_trials(learned_run):
    space, method = fsldep.load(learned_run), "dep_alacarte_spelling"
    sentence = Sentence(["furry", "horses", "chases", "cat"], [1, 2, 2, 2], ["dep"] * 4)
    spelled, unspelled = (
        space.infer(word, sentence._replace(words=["furry", word, "chases", "cat"]), method)
        for word in ("horses", "blicket")
    )
    assert spelled.vector != pytest.approx(unspelled.vector, abs=1e-3)
    assert 0 < spelled.confidence == pytest.approx(unspelled.confidence)
    trials = [calibration.WordTrial("horses", [sentence])]
    tried = calibration.infer_trials(space, prepare_method(space, method), trials)
    assert unit(tried.without_spelling.vectors[0]) == pytest.approx(
        unit(unspelled.vector), abs=1e-5
    )
    assert unit(tried.vectors[0]) != pytest.approx(
        unit(spelled.vector), abs=1e-3
    )  # by another name
