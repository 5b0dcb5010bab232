"""A fixed set of examples, for which costly work is done once.

A corpus's parses saw each target's spelling, and so give away its part of speech. A new word's
parse does not. The pool's sentences are therefore parsed again with a made-up word in the slot.
"""

import logging
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fsldep.core.sentence import Sentences
from fsldep.errors import FsldepError
from fsldep.fewshot.fitting.examples import TargetSentences
from fsldep.fewshot.learned import LearnedMethod
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.space import VectorSpace
from fsldep.uses.finding import MADE_UP_NOUN, Use
from fsldep.uses.parsing import parse_uses_once

log = logging.getLogger(__name__)

_AS_WRITTEN, _LOWER_CASE, _BARE = range(3)  # the last has no punctuation either


class Pool:
    """It does not depend on the seed, so every fit finds its parses and readings in the cache."""

    def __init__(
        self, examples: TargetSentences, space: VectorSpace, method: LearnedMethod, *, parse: bool
    ) -> None:
        self.examples, random = examples, np.random.default_rng(0)
        self.chosen = np.sort(examples.draw(examples.schedule.pool_words, random))
        self.sentences = examples.sentences_of(self.chosen, random)
        if _can_parse(space, examples.store.labels, method.name if parse else ""):
            self.sentences = self._disguised(space, random)
        slots = examples.occurs(self.chosen, self.sentences)
        contexts = examples.around(self.chosen, self.sentences, slots)
        self.notes = method.notes(space, contexts, examples.reserved)

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Indices into `examples.targets`, and those of their sentences here."""
        words = random.choice(len(self.chosen), min(count, len(self.chosen)), replace=False)
        each = self.examples.schedule.sentences
        places = np.arange(each) + each * words[:, None]
        return self.chosen[words], random.permuted(places, axis=1).ravel()

    def _disguised(self, space: VectorSpace, random: np.random.Generator) -> Sentences:
        """People give text in all three styles, and a parser does worse on the plainer ones."""
        examples, given = self.examples, self.sentences
        styles = np.repeat(random.integers(3, size=len(given)), given.lengths)
        slots = examples.occurs(self.chosen, given)
        kept = (styles != _BARE) | examples.counted[given.tokens["word"]] | slots
        tokens, starts = given.tokens[kept], np.append(0, kept.cumsum())[given.starts]
        shown = [
            MADE_UP_NOUN if slot else given.words[word].lower() if style else given.words[word]
            for word, style, slot in zip(tokens["word"], styles[kept], slots[kept], strict=True)
        ]
        shown = ["_".join(token.split()) or "_" for token in shown]  # a space would split a token
        texts = [[Use(" ".join(shown[a:b]), 0, 0)] for a, b in pairwise(starts.tolist())]
        words = [MADE_UP_NOUN] * len(texts)
        parses = parse_uses_once("pool", find_parser(space.parser), texts, words, tokenised=True)
        # A label that the corpus lacks gets a further id, which networks do not tell apart.
        labels = {label: index for index, label in enumerate(given.labels)}
        again = parses.renumber({}, labels)
        tokens["head"], tokens["label"] = again["head"], again["label"]
        return replace(given, tokens=tokens, starts=starts, labels=list(labels))


def _can_parse(space: VectorSpace, labels: list[str], method: str) -> bool:
    try:
        check_labels(find_parser(space.parser), labels, "the corpus")
    except FsldepError as error:
        if method:
            log.warning("%s is fitted on the corpus's own parses alone. %s", method, error)
        return False
    return True
