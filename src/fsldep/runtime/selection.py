"""Fit a learned method, and let held-out words decide whether it becomes the space's default."""

import hashlib
import logging
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from lightning import Trainer

from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.prepare import add_parses
from fsldep.corpus.store import Store
from fsldep.corpus.training import Heldout, hold_out_for_fit, sample_sentences
from fsldep.corpus.workers import LOCAL_CORES, Workers
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.heldout import SIZES, Ranks, rank_heldout
from fsldep.evaluation.statistics import is_clear_gain
from fsldep.fewshot.fitting.examples import mark_reserved
from fsldep.fewshot.fitting.fit import MIN_TARGETS, fit
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.learned.dep_alacarte import SPELLER_SETTINGS
from fsldep.fewshot.registry import (
    can_be_default,
    choose_default_method,
    find_method,
)
from fsldep.inference.calibration import MAX_SENTENCES, calibrate
from fsldep.migrations import may_hold_out_words
from fsldep.runtime.checkpoints import Checkpoints, SavedRun
from fsldep.runtime.folder import check_same_run
from fsldep.space import Fit, VectorSpace
from fsldep.space.fits import EARLIER, LOST, read_priorities
from fsldep.space.ready import CONTEXT_NAME, ORIGIN, SPELLING_NAME, has_ready_speller

log = logging.getLogger(__name__)

_MIN_WORDS = 10  # held-out words, for a comparison
_MAX_OWN_WORDS = 400  # of the space's held-out words; more would only cost time
_MAX_CORPUS_WORDS = 300  # to hold out of the fit's corpus


def fit_and_select(
    method: LearnedMethod,
    space: VectorSpace,
    store: Store,
    trainer: Trainer,
    *,
    reserved: Collection[str],
    seed: int,
    loaders: int | None = None,
    workers: Workers = LOCAL_CORES,
    prefer_store: bool = False,
    start: Fit | None = None,
    checkpoints: Checkpoints | None = None,
    resumed: SavedRun | None = None,
) -> dict[str, Fit]:
    """Choose held-out words, fit a method, calibrate it, and compare it with the default.

    Args:
        method: The one to fit.
        space: With the fits that it holds so far.
        store: The corpus to fit on. It also gives held-out words where the space has none to use.
        trainer: A new one, with one device.
        reserved: The benchmarks' targets and the space's own held-out words.
        seed: For the network's start and the order of its examples.
        loaders: The number of loader processes. None suits the device.
        workers: Where any parsing is done.
        prefer_store: Try the corpus's words as held-out words before the space's own.
        start: Another fit, whose weights this one starts from.
        checkpoints: The trainer's callback that saves them, if it has one.
        resumed: The checkpoint to go on from.

    Returns:
        The fits to add to the space, by name and in the order in which to save them. The new one
        has the method's name. If it lost to a default of that name, that one is there too, as
        NAME_earlier. If it won and the default had the ready speller, there is a fit with both.
    """
    usable = _without_unusable_fits(space)
    usable, spelling = _set_ready_speller_aside(usable, method)
    default = choose_default_method(usable)

    can_hold_out = resumed is None or may_hold_out_words(resumed.identity)
    seen = _mark_targets(space.vocabulary, [start, usable.fits.get(default)])
    own = _take_unseen_words(space, seen)
    is_enough = len(own.words) >= max(1, min(_MIN_WORDS, len(space.heldout.words)))
    has_own = is_enough and not prefer_store
    # The methods that are compared read the parses of any held-out sentences that the store gives.
    if space.corpus not in store.fingerprints or not has_own:
        store = add_parses(store, space.parser, workers)
    heldout = own
    if can_hold_out and not has_own:  # only then, since it changes what a seed fits
        found = _hold_out_of_store(method, space.vocabulary, store, seen, reserved)
        heldout = found if len(found.words) >= min(_MIN_WORDS, len(own.words)) else own
    reserved = {*reserved, *heldout.words}
    if checkpoints and can_hold_out:
        checkpoints.identity["the reserved words"] = _summarise_words(space.vocabulary, reserved)
    if checkpoints and resumed:
        # With other reserved words, the fit would misreport what it had learned from.
        remedy = (
            "Go back to the earlier benchmarks, their files and the space's earlier fits, or "
            "delete the checkpoint to fit from the start."
        )
        check_same_run(resumed.path, resumed.identity, checkpoints.identity, remedy)
        log.info("Resuming the fit of %s after %d batches", method.name, resumed.place.batches)

    fitted = fit(
        method,
        space,
        store,
        trainer,
        reserved=reserved,
        seed=seed,
        unseen=heldout.sentences,
        loaders=loaders,
        workers=workers,
        checkpoint=resumed.path if resumed else None,
        start=start,
    )
    after = usable.with_fit(method.name, fitted)
    if heldout.words:
        examples = heldout.by_word()
        if can_hold_out and space.corpus not in store.fingerprints:  # so the vectors never saw it
            examples |= sample_sentences(store, space.vocabulary, heldout.words, MAX_SENTENCES)
        fitted = fitted._replace(calibration=calibrate(after, method, examples).to_list())

    won, reason = _compare_with_default(method, after, default, usable, heldout)
    if won:
        log.info(f"The new {method.name} becomes the default method, as {reason}.")
        return _make_default(space, method.name, fitted, spelling)
    log.info(f"The new {method.name} does not become the default method, as {reason}.")
    return _keep_default(space, method.name, fitted, default, spelling)


def _find_top_priority(space: VectorSpace) -> int:
    """Give a priority above those of all the space's fits."""
    return max([0, *read_priorities(space.fits).values()]) + 1


def _make_default(
    space: VectorSpace, name: str, fitted: Fit, spelling: Fit | None
) -> dict[str, Fit]:
    """List the fits to save for one that won. `spelling` is any fit that was set aside."""
    priority = _find_top_priority(space)
    fits = {name: fitted._replace(priority=priority)}
    if spelling and name == fitted.method == CONTEXT_NAME:
        log.info(f"With the ready speller on top, that default is named {SPELLING_NAME}.")
        fits[SPELLING_NAME] = _put_speller_on(fitted, spelling)._replace(priority=priority + 1)
    return fits


def _keep_default(
    space: VectorSpace, name: str, fitted: Fit, default: str, spelling: Fit | None
) -> dict[str, Fit]:
    """List the fits to save for one that lost to `default`, which moves if it has the same name."""
    fits = {}
    if default == name:
        default += EARLIER
        earlier = space.fits[name]
        fits[default] = (
            earlier if spelling else earlier._replace(priority=_find_top_priority(space))
        )
    log.info(
        f"The default stays as it was, and is named {SPELLING_NAME if spelling else default}. To "
        f"use the new fit, ask for {name}."
    )
    if spelling and fits:
        log.info(f"That default without its speller is now named {default}.")
    return fits | {name: fitted._replace(priority=LOST)}


def _set_ready_speller_aside(
    space: VectorSpace, method: LearnedMethod
) -> tuple[VectorSpace, Fit | None]:
    """Take out the default if it has the ready speller, and the method reads no spelling.

    Known words' spelling would win nearly any comparison, so the fit below it takes part instead.
    """
    is_default = choose_default_method(space) == SPELLING_NAME
    if method.spelling or not (is_default and has_ready_speller(space.fits)):
        return space, None
    others = {name: space.fits[name] for name in space.fits if name != SPELLING_NAME}
    return replace(space, fits=others), space.fits[SPELLING_NAME]


def _put_speller_on(context: Fit, spelling: Fit) -> Fit:
    """Join a fit that reads only context with another fit's speller."""
    return context._replace(
        settings=context.settings | {key: spelling.settings[key] for key in SPELLER_SETTINGS},
        weights=context.weights
        | {name: array for name, array in spelling.weights.items() if name.startswith("speller.")},
        targets=np.union1d(context.targets, spelling.targets),
        origin=f"your fit, with the speller of {ORIGIN}",
    )


def _summarise_words(vocabulary: Vocabulary, words: Collection[str]) -> str:
    """Give the number of these words' rows and a hash of them, as in "1,204 (3fa9c01b)"."""
    marked = mark_reserved(vocabulary, words)
    digest = hashlib.sha256(np.packbits(marked).tobytes()).hexdigest()[:8]
    return f"{marked.sum():,} ({digest})"


def _without_unusable_fits(space: VectorSpace) -> VectorSpace:
    """Leave out the default while it is damaged or another space's, as it can infer nothing."""
    name = choose_default_method(space)
    if name not in space.fits or _is_usable(space, name):
        return space
    usable = {name: space.fits[name] for name in space.fits if _is_usable(space, name)}
    return replace(space, fits=usable)


def _is_usable(space: VectorSpace, name: str) -> bool:
    try:
        return space.fits[name].space == space.fingerprint
    except FsldepError:
        return False


def _mark_targets(vocabulary: Vocabulary, fits: Iterable[Fit | None]) -> np.ndarray:
    """Mark the rows of these fits' targets, and of the same words in any other letter case."""
    rows = {row for fitted in fits if fitted for row in fitted.targets.tolist()}
    if not rows:
        return np.zeros(len(vocabulary), bool)
    return mark_reserved(vocabulary, [key for key, row in vocabulary.keys.items() if row in rows])


def _take_unseen_words(space: VectorSpace, seen: np.ndarray) -> Heldout:
    """Take those of the space's own held-out words that are not among the `seen` rows."""
    is_unseen = ~seen[space.vocabulary.ids(space.heldout.words)]
    return space.heldout.take(np.flatnonzero(is_unseen)[:_MAX_OWN_WORDS])


def _hold_out_of_store(
    method: LearnedMethod,
    vocabulary: Vocabulary,
    store: Store,
    seen: np.ndarray,
    reserved: Collection[str],
) -> Heldout:
    """Choose words of a store that are neither reserved nor `seen`, with their sentences."""
    return hold_out_for_fit(
        store,
        vocabulary,
        reserved=mark_reserved(vocabulary, reserved),
        seen=seen,
        word_counts=(_MIN_WORDS, _MAX_CORPUS_WORDS),
        target_count=method.schedule.min_count,
        kept_targets=2 * MIN_TARGETS,  # as each word also reserves its other letter cases
    )


def _compare_with_default(
    method: LearnedMethod, after: VectorSpace, default: str, before: VectorSpace, heldout: Heldout
) -> tuple[bool, str]:
    """Log both methods' ranks. Returns whether the new fit takes over, and why in words."""
    if len(heldout.words) < _MIN_WORDS:
        return False, (
            f"there are too few held-out words to compare it with {default}: it needs "
            f"{_MIN_WORDS} that neither was fitted on, and has {len(heldout.words)}"
        )
    try:
        old = rank_heldout(before, find_method(default, before).to(method.device), heldout)
    except FsldepError as error:  # such as a language model that is not on this machine
        return False, f"{default} cannot be run to compare them ({error})"
    new = rank_heldout(after, method, heldout)
    log.info(
        f"The median rank of {len(heldout.words):,} held-out words among {len(after.words):,}, "
        "where lower is better:"
    )
    for when, name, ranks in [("before", default, old), ("after", method.name, new)]:
        one, two, four = (np.median(ranks[size]) for size in SIZES)
        log.info(
            f"  {when:6} {one:7,.0f} from 1 sentence, {two:7,.0f} from 2, {four:7,.0f} from 4 "
            f"({name})"
        )
    old_logs, new_logs = _average_log_ranks(old), _average_log_ranks(new)
    old_mean, new_mean = np.exp(old_logs.mean()), np.exp(new_logs.mean())
    figures = f"its geometric mean rank is {new_mean:,.1f} against {old_mean:,.1f}"
    if not can_be_default(method.name):
        return False, f"only fsldep's own methods can be ({figures})"
    if is_clear_gain(old_logs - new_logs):
        return True, figures
    if new_mean < old_mean:
        figures += ", a gain that could be chance"
    return False, figures


def _average_log_ranks(ranks: Ranks) -> np.ndarray:
    """Average each word's log ranks, so that each number of sentences counts the same."""
    return np.mean([np.log(each).mean(1) for each in ranks.values()], axis=0)
