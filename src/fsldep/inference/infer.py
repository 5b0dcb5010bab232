"""Infer vectors for users' words. Whatever goes wrong with one word becomes its status.

A sentence takes these steps to its vector:

1. `parse_requests` finds the word in it, and parses it.
2. `Contexts.build` looks up its other words, and measures their distances from the word.
3. The method's `encode` turns it into a row of numbers, its code.
4. The codes of the word's sentences are added up, and the method's `decode` makes that a vector.
5. The vector gets any correction that a harvest has learned, and the usual length of the space's
   vectors. It goes into a `Result`.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from fsldep.core.sentence import Sentences
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.inference import result
from fsldep.inference.confidence import Calibration, Inferences
from fsldep.inference.correction import adapt_to_corpus, find_correction
from fsldep.inference.evidence import Evidence, measure_evidence
from fsldep.inference.result import Result
from fsldep.parsing.interface import (
    FOREIGN_LABELS,
    check_labels,
    find_parser,
    measure_unknown_labels,
)
from fsldep.space import VectorSpace
from fsldep.space.fits import Correction
from fsldep.uses.finding import suggest_inflections
from fsldep.uses.inflections import check_lemmas
from fsldep.uses.requests import Examples, Request, parse_requests

_BATCH_WORDS = 2000  # that are inferred together
_LENGTH_SAMPLE = 256  # vectors, from which the usual length is measured


def infer_all(
    space: VectorSpace,
    requests: Sequence[Request],
    method: FewShotMethod,
    workers: int | None = 1,
    *,
    inflections: bool = False,
    known: Sequence[Request] | None = None,
) -> Iterator[Result]:
    """Yield a result for each request, in order.

    Args:
        space: The vectors among which the words are placed.
        requests: The words, each with its sentences.
        method: One that is ready for the space.
        workers: The number of processes that parse. None takes one for each core.
        inflections: Whether a word's other forms count as the word too.
        known: In a harvest, words that the space has, with sentences from the same corpus. They
            get no result, but the vectors are corrected and the confidence is calibrated by them.
    """
    if inflections:
        check_lemmas(space.language)
    parser = find_parser(space.parser)

    def check_parser() -> None:
        check_labels(parser, method.labels(space.trained), f"the space's {method.name}")

    parsed = parse_requests(
        [*requests, *(known or ())],  # together, so that a sentence of both is parsed once
        parser,
        language=space.language if inflections else None,
        workers=workers,
        check_parser=check_parser,
    )
    wanted, examples = parsed[: len(requests)], parsed[len(requests) :]
    in_harvest = known is not None
    if known is None:
        calibration, correction = None, find_correction(space, method)
    else:
        sentences = {each.word: each.parses for each in examples if each.parses}
        calibration, correction = adapt_to_corpus(space.trained, method, sentences)
    for start in range(0, len(wanted), _BATCH_WORDS):
        batch = wanted[start : start + _BATCH_WORDS]
        yield from _infer_batch(space, batch, method, calibration, correction, in_harvest)


def _infer_batch(
    space: VectorSpace,
    batch: list[Examples],
    method: FewShotMethod,
    calibration: Calibration | None,
    correction: Correction | None,
    in_harvest: bool,
) -> Iterator[Result]:
    """Take some words from their parsed sentences to their results: steps 2 to 5."""
    trained = space.trained  # so that words that were inferred earlier are not read as context
    words = [examples.word for examples in batch]
    parses = Sentences.pack(parse for examples in batch for parse in examples.parses)
    targets = [examples.word for examples in batch for _ in examples.parses]
    bounds = accumulate((len(examples.parses) for examples in batch), initial=0)
    groups = [range(start, end) for start, end in pairwise(bounds)]  # each word's sentences
    contexts = Contexts.build(parses, targets, trained.vocabulary)

    def decode(spellings: list[str]) -> np.ndarray:
        vectors = method.decode(sums, spellings)
        return vectors @ correction.matrix if correction else vectors

    unspelled = None
    if targets or method.spelling:
        codes = method.encode(trained, contexts)
        sums = episodes(groups, len(parses)) @ codes
        vectors = decode([_choose_spelling(examples, in_harvest) for examples in batch])
        unspelled = decode([""] * len(batch)) if method.spelling else None
        evidence = measure_evidence(trained, method, contexts, codes, groups)
    else:  # the method would have nothing to read
        sums = vectors = np.zeros((len(batch), 1), np.float32)
        evidence = [Evidence()] * len(batch)

    # A result asks this for its neighbours and its confidence, but only when they are wanted.
    inferences = Inferences(
        space, method, words, vectors, contexts, evidence, calibration, correction, unspelled
    )
    lengths = _measure_usual_lengths(trained, words)
    known_labels = method.labels(trained)
    for place, examples in enumerate(batch):
        vector = _rescale(vectors[place], lengths[place])
        status, message = _choose_status(
            examples, has_context=bool(sums[place].any()), has_vector=vector is not None
        )
        if status == result.WORD_NOT_FOUND and in_harvest:
            message = "The corpus does not have the word."
        if status == result.OK:
            message = " ".join(_list_warnings(examples, known_labels, method, evidence[place]))
        if examples.skipped:
            hints = suggest_inflections([examples.word], examples.skipped, space.language)
            message = " ".join([message, *hints.values()])
        used = examples.parses if status == result.OK else []
        yield Result(
            examples.word, status, message, vector, examples.skipped, used, inferences, place
        )


def _choose_spelling(examples: Examples, in_harvest: bool) -> str:
    """Give a word's spelling, unless texts were searched for it in vain, as for a typo."""
    is_missing = not examples.parses and (in_harvest or examples.skipped)
    return "" if examples.fault or is_missing else examples.word


def _measure_usual_lengths(space: VectorSpace, words: list[str]) -> np.ndarray:
    """For each word, give the mean length of a sample of the space's vectors, without its own."""
    sample = np.arange(0, len(space.words), len(space.words) // _LENGTH_SAMPLE + 1)
    others = sample != space.vocabulary.ids(words)[:, None]
    lengths = np.where(others, np.linalg.norm(space.vectors[sample], axis=1), 0)
    return lengths.sum(1) / others.sum(1).clip(1)


def _rescale(vector: np.ndarray, length: float) -> np.ndarray | None:
    """Give a vector that length, or return None if it is zero or not finite."""
    norm = np.linalg.norm(vector)
    if not 0 < norm < np.inf:
        return None
    return (vector * np.float32(length / norm)).astype(np.float32)


def _choose_status(examples: Examples, *, has_context: bool, has_vector: bool) -> tuple[str, str]:
    """Give a word's status and, unless that is OK, a message with the cause."""
    if examples.fault:
        return result.BAD_INPUT, examples.fault
    if has_context and has_vector:
        return result.OK, ""
    if examples.parses:
        status = result.NO_KNOWN_CONTEXT
        cause = "The other words in its sentences are stop words, or are not in the vocabulary."
    else:
        status = result.WORD_NOT_FOUND
        cause = "No sentence has the word or a slot (___)."
    if has_vector:
        return result.SPELLING_ONLY, f"{cause} The vector comes from its spelling alone."
    return status, f"{cause} Give another sentence."


def _list_warnings(
    examples: Examples, known_labels: Collection[str], method: FewShotMethod, evidence: Evidence
) -> list[str]:
    """List what the user should know about a word that got its vector."""
    warnings = []
    if examples.skipped:
        warnings.append(f"Left out {len(examples.skipped)} input(s) without the word.")
    if known_labels:
        labels = [label for parse in examples.parses for label in parse.labels]
        if measure_unknown_labels(labels, known_labels) > FOREIGN_LABELS:
            warnings.append(
                f"Many of the parse's labels are unknown to {method.name} in this space."
            )
    if evidence.senses:
        first, second = (", ".join(str(at + 1) for at in group) for group in evidence.senses)
        warnings.append(f"Its sentences disagree, as with two senses: {first} against {second}.")
    return warnings
