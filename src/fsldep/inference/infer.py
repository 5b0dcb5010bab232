"""Infer many words at once. Whatever goes wrong with one of them becomes its status."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fsldep.core.sentence import Sentences
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.inference import result
from fsldep.inference.calibration import calibrate
from fsldep.inference.confidence import Calibration, Inferences
from fsldep.inference.evidence import Evidence, measure_evidence
from fsldep.inference.result import Result
from fsldep.parsing.interface import (
    FOREIGN_LABELS,
    check_labels,
    find_parser,
    measure_unknown_labels,
)
from fsldep.space import VectorSpace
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
    known: Sequence[Request] = (),
) -> Iterator[Result]:
    """`workers` processes parse; None takes every core. The confidence is calibrated on any `known`
    words, which are from the same corpus and get no result."""
    if inflections:
        check_lemmas(space.language)
    parser = find_parser(space.parser)
    words = parse_requests(
        [*known, *requests],  # together, so that a sentence that both have is parsed once
        parser,
        language=space.language if inflections else None,
        workers=workers,
        check_parser=lambda: check_labels(
            parser, method.labels(space.trained), f"the space's {method.name}"
        ),
    )
    calibration = None
    if known:
        sentences = {each.word: each.parses for each in words[: len(known)] if each.parses}
        calibration = calibrate(space.trained, method, sentences, in_corpus=True)
    for start in range(len(known), len(words), _BATCH_WORDS):
        yield from _results(space, words[start : start + _BATCH_WORDS], method, calibration)


def _results(
    space: VectorSpace,
    batch_examples: list[Examples],
    method: FewShotMethod,
    calibration: Calibration | None,
) -> Iterator[Result]:
    trained, ends = space.trained, np.cumsum([len(examples.parses) for examples in batch_examples])
    parses = Sentences.pack(parse for examples in batch_examples for parse in examples.parses)
    targets = [examples.word for examples in batch_examples for _ in examples.parses]
    groups = [
        range(end - len(examples.parses), end)
        for examples, end in zip(batch_examples, ends, strict=True)
    ]
    sums = vectors = np.zeros((len(batch_examples), 1), np.float32)
    evidence = [Evidence()] * len(batch_examples)
    contexts = Contexts.build(parses, targets, trained.vocabulary)
    if targets or method.spelling:
        codes = method.encode(trained, contexts)
        sums = episodes(groups, len(parses)) @ codes
        vectors = method.decode(
            sums, ["" if examples.fault else examples.word for examples in batch_examples]
        )
        evidence = measure_evidence(trained, method, contexts, codes, groups)
    lengths = _usual_lengths(trained, [examples.word for examples in batch_examples])
    known_labels = method.labels(trained)
    batch = Inferences(
        space,
        method,
        [examples.word for examples in batch_examples],
        vectors,
        contexts,
        evidence,
        calibration,
    )

    for place, examples in enumerate(batch_examples):
        code, vector, length = sums[place], vectors[place], lengths[place]
        norm = np.linalg.norm(vector)
        usable = bool(0 < norm < np.inf)
        status, message = _status(examples, informed=bool(code.any()), usable=usable)
        message = message or _notes(examples, known_labels, method, evidence[place])
        scaled = (vector * np.float32(length / norm)).astype(np.float32) if usable else None
        used = examples.parses if status == result.OK else []
        yield Result(examples.word, status, message, scaled, examples.skipped, used, batch, place)


def _usual_lengths(space: VectorSpace, words: list[str]) -> np.ndarray:
    """The mean length of a sample of the space's vectors, which leaves out each word's own."""
    sample = np.arange(0, len(space.words), len(space.words) // _LENGTH_SAMPLE + 1)
    others = sample != space.vocabulary.ids(words)[:, None]
    lengths = np.where(others, np.linalg.norm(space.vectors[sample], axis=1), 0)
    return lengths.sum(1) / others.sum(1).clip(1)


def _status(examples: Examples, *, informed: bool, usable: bool) -> tuple[str, str]:
    if examples.fault:
        return result.BAD_INPUT, examples.fault
    if informed and usable:
        return result.OK, ""
    if examples.parses:
        status, cause = result.NO_KNOWN_CONTEXT, "The space knows no telling word beside it."
    else:
        status, cause = result.WORD_NOT_FOUND, "No sentence has the word or a slot (___)."
    if usable:
        return result.SPELLING_ONLY, f"{cause} The vector comes from its spelling alone."
    return status, f"{cause} Give another sentence."


def _notes(
    examples: Examples, known: Collection[str], method: FewShotMethod, evidence: Evidence
) -> str:
    notes = (
        [f"Left out {len(examples.skipped)} input(s) without the word."] if examples.skipped else []
    )
    labels = [label for parse in examples.parses for label in parse.labels] if known else []
    if measure_unknown_labels(labels, known) > FOREIGN_LABELS:
        notes.append(f"Many of the parse's labels are unknown to {method.name} in this space.")
    if evidence.senses:
        first, second = (", ".join(str(at + 1) for at in group) for group in evidence.senses)
        notes.append(f"Its sentences disagree, as with two senses: {first} against {second}.")
    return " ".join(notes)
