"""Infer many words at once. Whatever goes wrong with one of them becomes its status."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from fsldep.core.sentence import Sentences
from fsldep.corpus.workers import run_jobs
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.fewshot.inflections import check_lemmas
from fsldep.inference import result
from fsldep.inference.calibration import calibrate
from fsldep.inference.confidence import Calibration, Inferences
from fsldep.inference.evidence import Evidence, measure_evidence
from fsldep.inference.result import Result
from fsldep.inference.uses import Request, Work, checked_work, find_word
from fsldep.parsing.interface import (
    FOREIGN_LABELS,
    check_labels,
    foreign_share,
    parser_named,
)
from fsldep.space import VectorSpace

_JOB_TEXTS, _BATCH_WORDS, _LENGTH_SAMPLE = 2000, 2000, 256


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
    works = [checked_work(request) for request in [*known, *requests]]
    batches = [works[at : at + _BATCH_WORDS] for at in range(0, len(works), _BATCH_WORDS)]
    texts = [_distinct_texts(batch) for batch in batches]
    parser = parser_named(space.parser)
    check_labels(
        parser, method.labels(space.trained) if any(texts) else (), f"the space's {method.name}"
    )
    parts = (own[at : at + _JOB_TEXTS] for own in texts for at in range(0, len(own), _JOB_TEXTS))
    jobs = (partial(parser.parse_each, part) for part in parts)
    parsed = chain.from_iterable(run_jobs(jobs, workers))
    calibration = None
    for batch, own in zip(batches, texts, strict=True):
        parses = dict(zip(own, islice(parsed, len(own)), strict=True))
        for work in batch:
            find_word(work, parses, space.language if inflections else None)
        if known and batch is batches[0]:  # with which they share the parsing of their sentences
            examples = {work.word: work.parses for work in batch[: len(known)] if work.parses}
            calibration = calibrate(space.trained, method, examples, in_corpus=True)
            batch = batch[len(known) :]
        yield from _results(space, batch, method, calibration)


def _distinct_texts(works: list[Work]) -> list[str]:
    """One that holds several of the words is parsed once."""
    inputs = (text for work in works for each in work.inputs for text in each.parts)
    return list(dict.fromkeys(text for text in inputs if isinstance(text, str)))


def _results(
    space: VectorSpace, works: list[Work], method: FewShotMethod, calibration: Calibration | None
) -> Iterator[Result]:
    trained, ends = space.trained, np.cumsum([len(work.parses) for work in works])
    parses = Sentences.pack(parse for work in works for parse in work.parses)
    targets = [work.word for work in works for _ in work.parses]
    groups = [range(end - len(work.parses), end) for work, end in zip(works, ends, strict=True)]
    sums = vectors = np.zeros((len(works), 1), np.float32)
    evidence = [Evidence()] * len(works)
    contexts = Contexts.build(parses, targets, trained.vocabulary)
    if targets or method.spelling:
        codes = method.encode(trained, contexts)
        sums = episodes(groups, len(parses)) @ codes
        vectors = method.decode(sums, ["" if work.fault else work.word for work in works])
        evidence = measure_evidence(trained, method, contexts, codes, groups)
    lengths = _usual_lengths(trained, [work.word for work in works])
    known_labels = method.labels(trained)
    batch = Inferences(
        space, method, [work.word for work in works], vectors, contexts, evidence, calibration
    )

    for place, work in enumerate(works):
        code, vector, length = sums[place], vectors[place], lengths[place]
        norm = np.linalg.norm(vector)
        usable = bool(0 < norm < np.inf)
        status, message = _status(work, informed=bool(code.any()), usable=usable)
        message = message or _notes(work, known_labels, method, evidence[place])
        scaled = (vector * np.float32(length / norm)).astype(np.float32) if usable else None
        used = work.parses if status == result.OK else []
        yield Result(work.word, status, message, scaled, work.skipped, used, batch, place)


def _usual_lengths(space: VectorSpace, words: list[str]) -> np.ndarray:
    """The mean length of a sample of the space's vectors, which leaves out each word's own."""
    sample = np.arange(0, len(space.words), len(space.words) // _LENGTH_SAMPLE + 1)
    others = sample != space.vocabulary.ids(words)[:, None]
    lengths = np.where(others, np.linalg.norm(space.vectors[sample], axis=1), 0)
    return lengths.sum(1) / others.sum(1).clip(1)


def _status(work: Work, *, informed: bool, usable: bool) -> tuple[str, str]:
    if work.fault:
        return result.BAD_INPUT, work.fault
    if informed and usable:
        return result.OK, ""
    if work.parses:
        status, cause = result.NO_KNOWN_CONTEXT, "The space knows no telling word beside it."
    else:
        status, cause = result.WORD_NOT_FOUND, "No sentence has the word or a slot (___)."
    if usable:
        return result.SPELLING_ONLY, f"{cause} The vector comes from its spelling alone."
    return status, f"{cause} Give another sentence."


def _notes(work: Work, known: Collection[str], method: FewShotMethod, evidence: Evidence) -> str:
    notes = [f"Left out {len(work.skipped)} input(s) without the word."] if work.skipped else []
    labels = [label for parse in work.parses for label in parse.labels] if known else []
    if foreign_share(labels, known) > FOREIGN_LABELS:
        notes.append(f"Many of the parse's labels are unknown to {method.name} in this space.")
    if evidence.senses:
        first, second = (", ".join(str(at + 1) for at in group) for group in evidence.senses)
        notes.append(f"Its sentences disagree, as with two senses: {first} against {second}.")
    return " ".join(notes)
