"""Calibrate a method's confidence, by inferring known words as if they were new.

Each *trial* is a known word with a set of sentences. The sets cover what users bring, from many
good sentences down to ones that say nothing.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.inference.confidence import (
    Calibration,
    Features,
    Inferences,
    KnownWords,
    find_calibration,
    find_hit_rank,
)
from fsldep.inference.evidence import measure_evidence, read_empty_sentences
from fsldep.parsing.interface import Parser
from fsldep.space import VectorSpace, unit
from fsldep.uses.finding import Finder, find_uses, respell_uses
from fsldep.uses.names import MADE_UP_NOUN, make_up_name, spell_made_up_word
from fsldep.uses.parsing import parse_uses

# The L2 penalty on moving the coefficients from their start is this over the number of words.
# A word's trials go together, so a few words' luck would mislead under a fixed penalty.
_PENALTY = 6000
# So many words, or else half of all, are too common to stand in for new ones. Their vectors are for
# their everyday senses, which a domain's sentences may not have.
_COMMON = 30_000

MAX_SENTENCES = 32  # in a trial
_SHORT = 2, 6  # the range of how many tokens a shortened sentence keeps on each side of the word
_SHORTENED = 0.3  # the share of useless sets that are shortened
_USELESS_SETS = 3  # for each word
_MIN_MIXED = 8  # fewer sentences about other words could not be told from a word's own
_OVERSHOOT = 1.4  # sizes are drawn up to this times the largest, which so gets its fair share
_VOCABULARY_POWERS = 0.6, 1.2  # random words are the first V^p of V, for a p between these
_CHANGED = 0.2  # the share of words changed in a repetition, so that not all count as copies


class WordTrial(NamedTuple):
    """A known word, with one set of sentences to infer it from."""

    word: str
    sentences: list[Sentence]
    informative: bool = True  # whether they are about the word
    has_all: bool = False  # whether they are all its sentences, unchanged


class Outcomes(NamedTuple):
    """What the regressions are fitted on, with a row for each trial that gave a vector."""

    features: np.ndarray
    informative: np.ndarray  # whether its sentences were about the word
    hits: np.ndarray  # whether the word's true vector was among the nearest


def mark_fair_words(space: VectorSpace, method: FewShotMethod) -> np.ndarray:
    """Mark the rows of the words that can stand in for new ones.

    They are rare, as new words are, and the method was not fitted on them.
    """
    trained = space.trained
    fair = np.zeros(len(space.words), bool)
    commonest_first = trained.vocabulary.list_commonest_rows()
    fair[commonest_first[min(_COMMON, len(trained.words) // 2) :]] = True
    if method.learned:
        fair[method.get_fit(space).targets] = False  # type: ignore[attr-defined]
    return fair


def calibrate(
    space: VectorSpace, method: FewShotMethod, examples: Mapping[str, Sequence[Sentence]]
) -> Calibration:
    """Adjust the method's calibration to some known words on which it was not fitted.

    Args:
        space: Without inferred words.
        method: One that is ready for it.
        examples: One or more sentences for each of one or more such words.
    """
    trials = [*TrialMaker(space, examples)]
    return calibrate_on_trials(infer_trials(space, method, trials), trials)


def calibrate_on_trials(
    inferences: Inferences, trials: Sequence[WordTrial], *, in_corpus: bool = False
) -> Calibration:
    """Adjust the method's calibration to what it inferred in some trials.

    `in_corpus` says that the words to come are from the trials' own corpus. Then their vectors are
    also compared with those that the trials' words got.
    """
    start = find_calibration(inferences.space, inferences.method)
    known = _collect_known(inferences.without_spelling, trials) if in_corpus else None
    outcomes = score_trials(inferences, trials, known)
    penalty = _PENALTY / len({trial.word for trial in trials})
    return fit_calibration(outcomes, start, penalty)._replace(known=known)


def _collect_known(inferences: Inferences, trials: Sequence[WordTrial]) -> KnownWords:
    """Keep the vector and the outcome that each word got from all its sentences."""
    hits = {at: hit for at, hit in _find_hits(inferences).items() if trials[at].has_all}
    words = np.array([trials[at].word for at in hits], object)
    return KnownWords(words, unit(inferences.vectors[[*hits]]), np.array([*hits.values()], bool))


def infer_trials(
    space: VectorSpace, method: FewShotMethod, trials: Sequence[WordTrial]
) -> Inferences:
    """Infer a vector for each trial. A sentence in several of a word's trials is encoded once.

    A method that reads spelling gets a made-up name for each word. A known word's own spelling
    nearly always helps, since the space has its other forms, but many new words are names or codes.
    """
    places: dict[tuple[str, int], int] = {}
    sentences: dict[int, Sentence] = {}
    groups = []
    for trial in trials:
        keys = [(trial.word, id(each)) for each in trial.sentences]
        groups.append([places.setdefault(key, len(places)) for key in keys])
        sentences.update(zip(groups[-1], trial.sentences, strict=True))
    targets = [word for word, _ in places]
    words = [trial.word for trial in trials]
    contexts = Contexts.build(Sentences.pack(sentences.values()), targets, space.vocabulary)
    codes = method.encode(space, contexts)
    random = np.random.default_rng(0)
    names = {word: make_up_name(space.words, random) for word in dict.fromkeys(words)}
    sums = episodes(groups, len(codes)) @ codes
    vectors = method.decode(sums, [names[word] for word in words])
    unspelled = method.decode(sums, [""] * len(words)) if method.spelling else None
    evidence = measure_evidence(space, method, contexts, codes, groups)
    return Inferences(space, method, words, vectors, contexts, evidence, unspelled=unspelled)


def _find_hits(inferences: Inferences) -> dict[int, bool]:
    """Tell for each place that got a vector whether its word's true vector is among the nearest."""
    space = inferences.space
    hits = {}
    rows = space.vocabulary.ids(inferences.words)
    for at, nearest in inferences.nearest.items():
        if len(nearest.rows):
            true = unit(space.vectors[rows[at]]) @ unit(inferences.vectors[at])
            hits[at] = bool(true > nearest.cosines[: find_hit_rank(space)][-1])
    return hits


def score_trials(
    inferences: Inferences, trials: Sequence[WordTrial], known: KnownWords | None = None
) -> Outcomes:
    """Compute the features of each trial that gave a vector, and whether it was a hit."""
    inferences = inferences.without_spelling  # as for a confidence
    hits = _find_hits(inferences)
    features = [inferences.features(at, known) for at in hits]
    return Outcomes(
        np.reshape(features, (-1, len(Features._fields))),
        np.array([trials[at].informative for at in hits], bool),
        np.array([*hits.values()], bool),
    )


def fit_calibration(outcomes: Outcomes, start: Calibration, penalty: float) -> Calibration:
    """Fit both regressions, with an L2 `penalty` on their distance from `start`.

    The second sees only informative trials, and makes up for any that the first underrates. So real
    sentences get their true rate of hits, however many useless ones were tried.
    """
    features, informative, hits = outcomes
    first = fit_logistic(features, informative, start.informative, penalty)
    real = features[informative]
    return Calibration(
        first, fit_logistic(real, hits[informative], start.hit, penalty, expit(real @ first))
    )


def fit_logistic(
    features: np.ndarray,
    labels: np.ndarray,
    start: np.ndarray,
    penalty: float,
    ceilings: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Fit coefficients under which a label is true with probability ceiling * sigmoid(logit)."""
    from scipy.optimize import minimize  # which is slow to import, and which `infer` does not need

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        sigmoids = expit(features @ coefficients)
        moved = coefficients - start
        probabilities = np.clip(ceilings * sigmoids, 1e-9, 1 - 1e-9)
        log_loss = -np.log(np.where(labels, probabilities, 1 - probabilities)).sum()
        slopes = (probabilities - labels) * (1 - sigmoids) / (1 - probabilities)
        return log_loss + penalty / 2 * moved @ moved, features.T @ slopes + penalty * moved

    return minimize(loss, start, jac=True, method="L-BFGS-B").x


class TrialMaker:
    """Makes trials from `examples`, which has sentences for some words that the space knows.

    The `parser` is for the empty sentences. Without one, each of their words depends on the next
    toward the slot, so that a corpus that is parsed already needs no parser.
    """

    def __init__(
        self,
        space: VectorSpace,
        examples: Mapping[str, Sequence[Sentence]],
        parser: Parser | None = None,
    ) -> None:
        self.space = space
        self.examples = examples
        self.random = np.random.default_rng(0)
        self.sentences = [(word, each) for word, own in examples.items() for each in own]
        self.tokens = [token for _, each in self.sentences for token in each.words]
        # If only useless sets were large, a large set would seem useless.
        self.most = min(MAX_SENTENCES, max(map(len, examples.values())))
        self.empty = _parse_empty_sentences(space.language, parser)

    def __iter__(self) -> Iterator[WordTrial]:
        """Yield for each word: all its sentences, some, one, a poor set and some useless sets."""
        poor = [self._shorten, self._repeat, self._repeat_short]
        # Random and empty sets are listed twice, since with fewer the calibration trusts them.
        useless = [self._shuffle, self._randomise, self._randomise, self._mix]
        if self.empty:
            useless += [self._draw_empty, self._draw_empty, self._repeat_empty]
        for at, (word, own) in enumerate(self.examples.items()):
            for size in sorted({len(own), self._draw_size(len(own)), 1}):
                yield WordTrial(word, self._draw(own, size), has_all=size == len(own))
            make_poor = poor[at % len(poor)]
            yield WordTrial(word, make_poor(word, self._draw(own, self._draw_size(len(own)))))
            for make_useless in self._draw(useless, _USELESS_SETS):
                sentences = make_useless(word, self._draw_others_sentences(word))
                yield WordTrial(word, sentences, informative=False)

    def _draw_others_sentences(self, word: str) -> list[Sentence]:
        """Draw any words' sentences, and put this word in their place.

        Some sets are shortened, so that a sentence's length does not tell whether it is
        informative.
        """
        drawn = self._draw(self.sentences, self._draw_size(self.most))
        sentences = [_replace_word(sentence, other, word) for other, sentence in drawn]
        return self._shorten(word, sentences) if self.random.random() < _SHORTENED else sentences

    def _draw_size(self, most: int) -> int:
        """Draw a size up to `most`. Each doubling of the size is as likely as the next."""
        return min(most, round((_OVERSHOOT * most) ** self.random.random()))

    def _draw(self, items: Sequence, count: int) -> list:
        return [items[at] for at in self.random.choice(len(items), count, count > len(items))]

    def _shorten(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        return [_crop(each, word, int(self.random.integers(*_SHORT))) for each in sentences]

    def _repeat(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Repeat one sentence with a few words changed, as a template does."""
        copies = sentences[:1] * (1 + self._draw_size(MAX_SENTENCES // 2))
        return [self._overwrite(each, word, self.tokens, _CHANGED) for each in copies]

    def _repeat_short(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        return self._repeat(word, self._shorten(word, sentences))

    def _shuffle(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Replace the other words with tokens from anywhere in the examples."""
        return [self._overwrite(each, word, self.tokens, 1) for each in sentences]

    def _randomise(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Replace the other words with any of the space's words, or of its commoner ones."""
        power = self.random.uniform(*_VOCABULARY_POWERS)
        words = self.space.words[: round(len(self.space.words) ** power)]
        return [self._overwrite(each, word, words, 1) for each in sentences]

    def _mix(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Leave other words' sentences as they are, if they are enough to show as a mixture."""
        return sentences if len(sentences) >= _MIN_MIXED else self._shuffle(word, sentences)

    def _draw_empty(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Draw as many sentences that say nothing, and put the word in their slots."""
        return [
            _replace_word(s, MADE_UP_NOUN, word) for s in self._draw(self.empty, len(sentences))
        ]

    def _repeat_empty(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Repeat one empty sentence with a few changes, or repetition would pass for evidence."""
        copies = self._draw_empty(word, sentences[:1]) * len(sentences)
        return [self._overwrite(each, word, self.tokens, _CHANGED) for each in copies]

    def _overwrite(
        self, sentence: Sentence, word: str, choices: Sequence[str], share: float
    ) -> Sentence:
        """Put random choices in place of a share of the tokens, but not of the word."""
        tokens = list(sentence.words)
        for at in np.flatnonzero(self.random.random(len(tokens)) < share):
            if tokens[at].lower() != word.lower():
                tokens[at] = choices[int(self.random.integers(len(choices)))]
        return sentence._replace(words=tokens)


def _parse_empty_sentences(language: str, parser: Parser | None) -> list[Sentence]:
    """Parse the sentences that say nothing. With no parser, each is a chain toward its slot."""
    noun = spell_made_up_word(MADE_UP_NOUN.capitalize(), language)
    finder = Finder([noun])
    texts = [respell_uses(find_uses(text, finder), noun) for text in read_empty_sentences(language)]
    if parser and texts:
        return list(parse_uses(parser, texts, [noun] * len(texts)))
    chains = []
    for tokens in (re.findall(r"[\w']+|\S", uses[0].text) for uses in texts):
        places = np.arange(len(tokens))
        heads = places + np.sign(tokens.index(noun) - places)
        chains.append(Sentence(tokens, heads.tolist(), ["dep"] * len(tokens)))
    return chains


def _replace_word(sentence: Sentence, old: str, new: str) -> Sentence:
    return sentence._replace(words=[new if t.lower() == old.lower() else t for t in sentence.words])


def _crop(sentence: Sentence, word: str, reach: int) -> Sentence:
    """Keep `reach` tokens on each side of the word. Those that lose their heads share one root."""
    slot = next((at for at, t in enumerate(sentence.words) if t.lower() == word.lower()), 0)
    start = max(0, slot - reach)
    kept = slice(start, slot + reach + 1)
    heads = np.array(sentence.heads[kept]) - start
    is_root = (heads < 0) | (heads >= len(heads)) | (heads == np.arange(len(heads)))
    heads[is_root] = is_root.argmax()
    return Sentence(sentence.words[kept], heads.tolist(), sentence.labels[kept])
