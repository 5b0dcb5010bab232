"""Fit a method, and let held-out words decide whether it becomes the space's default.

`train`, `evaluate`, `fsldep fit` and `Space.fit` all do that through `fit_and_select`.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.stats import t as student_t

from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.heldout import SENTENCES_PER_WORD, Heldout, hold_out_for_fit, sample_sentences
from fsldep.corpus.store import Store
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.statistics import gold_ranks
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.fewshot.fitting.examples import mark_reserved
from fsldep.fewshot.fitting.fit import MIN_TARGETS
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import EARLIER, can_be_default, choose_default_method, find_method
from fsldep.inference.calibration import calibrate
from fsldep.inference.trials import MAX_SENTENCES
from fsldep.space import Fit, VectorSpace
from fsldep.space.fits import LOST, read_priorities

log = logging.getLogger(__name__)

_MIN_WORDS = 10  # held-out words, for a comparison
_MAX_OWN_WORDS = 400  # of the space's held-out words; more would only cost time
_MAX_CORPUS_WORDS = 300  # to hold out of the fit's corpus
_SIGNIFICANCE = 0.05

Ranks = dict[int, np.ndarray]  # for each number of sentences: (words, episodes)


def fit_and_select(
    method: LearnedMethod,
    space: VectorSpace,
    run_fit: Callable[[set[str], Heldout], Fit],
    *,
    reserved: Collection[str],
    store: Store | None,
    prefer_store: bool = False,
    start: Fit | None = None,
) -> dict[str, Fit]:
    """Choose held-out words, fit a method, compare it with the default, and calibrate it.

    Args:
        method: The one to fit.
        space: With the fits that it holds so far.
        run_fit: Fits the method, given all the words to reserve and the sentences not to read.
        reserved: The benchmarks' targets and the space's own held-out words.
        store: The fit's corpus, which gives held-out words where the space has none to use.
            With None, no further words are held out.
        prefer_store: Try the corpus's words before the space's own.
        start: The fit that this one goes on from, if any.

    Returns:
        The fits to add to the space, by name and in the order in which to save them. The new one
        has the method's name. If it lost to a default of that name, that one is there too, as
        NAME_earlier.
    """
    top = max([0, *read_priorities(space.fits).values()]) + 1
    space = _without_unusable_fits(space)
    default = choose_default_method(space)
    seen = _mark_targets(space.vocabulary, [start, space.fits.get(default)])
    heldout = _choose_heldout(method, space, store, seen, reserved, prefer_store=prefer_store)

    fitted = run_fit({*reserved, *heldout.words}, heldout)
    after = space.with_fit(method.name, fitted)
    if heldout.words:
        examples = heldout.by_word()
        if store and store.fingerprint != space.corpus:  # so the vectors never saw its sentences
            examples |= sample_sentences(store, space.vocabulary, heldout.words, MAX_SENTENCES)
        fitted = fitted._replace(calibration=calibrate(after, method, examples).to_list())

    won, reason = _compare(method, after, default, space, heldout)
    if won:
        log.info(f"The new {method.name} becomes the default method, as {reason}.")
        return {method.name: fitted._replace(priority=top)}
    fits = {}
    if default == method.name:
        default += EARLIER
        fits[default] = space.fits[method.name]._replace(priority=top)
    log.info(
        f"The new {method.name} does not become the default method, as {reason}. The default "
        f"stays as it was, and is named {default}. To use the new fit, ask for {method.name}."
    )
    return fits | {method.name: fitted._replace(priority=LOST)}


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
    """The rows of these fits' targets, and of any key of those rows in another letter case."""
    rows = {row for fitted in fits if fitted for row in fitted.targets.tolist()}
    if not rows:
        return np.zeros(len(vocabulary), bool)
    return mark_reserved(vocabulary, [key for key, row in vocabulary.keys.items() if row in rows])


def _choose_heldout(
    method: LearnedMethod,
    space: VectorSpace,
    store: Store | None,
    seen: np.ndarray,
    reserved: Collection[str],
    *,
    prefer_store: bool,
) -> Heldout:
    """Words that are not among the `seen` rows, with their sentences.

    The space's own come first, since holding out any others would change what a seed fits.
    """
    vocabulary = space.vocabulary
    is_unseen = ~seen[vocabulary.ids(space.heldout.words)]
    own = space.heldout.take(np.flatnonzero(is_unseen)[:_MAX_OWN_WORDS])
    lost_none = bool(own.words) and is_unseen.all()
    if store is None or (not prefer_store and (lost_none or len(own.words) >= _MIN_WORDS)):
        return own
    found = hold_out_for_fit(
        store,
        vocabulary,
        reserved=mark_reserved(vocabulary, reserved),
        seen=seen,
        word_counts=(_MIN_WORDS, _MAX_CORPUS_WORDS),
        target_count=method.schedule.min_count,
        kept_targets=2 * MIN_TARGETS,  # as each word also reserves its other letter cases
    )
    return found if len(found.words) >= min(_MIN_WORDS, len(own.words)) else own


def _compare(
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
    return False, figures + (", a gain that could be chance" if new_mean < old_mean else "")


def rank_heldout(space: VectorSpace, method: FewShotMethod, heldout: Heldout) -> Ranks:
    """The rank of each word's true vector, inferred from each one, two and four of its sentences.

    Every method gets the same episodes, and has the last rank where it gives no vector. One that
    reads spelling sees the words, as it sees a user's, but gets no episode without a sentence.
    """
    targets = np.repeat(heldout.words, SENTENCES_PER_WORD).tolist()
    contexts = Contexts.build(heldout.sentences, targets, space.vocabulary)
    groups = [np.arange(len(targets)).reshape(-1, size) for size in SIZES]
    words = [targets[group[0]] for group in chain(*groups)]
    vectors = method(space, contexts, episodes(chain(*groups), len(targets)), words)
    ranks = gold_ranks(vectors, space.vocabulary.ids(words), method.table(space), method.device)
    sizes = np.array([len(group) for group in chain(*groups)])
    return {size: ranks[sizes == size].reshape(len(heldout.words), -1) for size in SIZES}


def _average_log_ranks(ranks: Ranks) -> np.ndarray:
    """Each word's mean log rank, in which each number of sentences counts the same: (words,)."""
    return np.mean([np.log(each).mean(1) for each in ranks.values()], axis=0)


def is_clear_gain(gains: np.ndarray) -> bool:
    """Whether the mean of paired differences is above 0, by a one-sided t-test."""
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > student_t.ppf(1 - _SIGNIFICANCE, len(gains) - 1) * standard_error)
