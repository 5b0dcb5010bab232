"""Learn from a corpus's known words how to correct the vectors that are inferred from it.

Vectors from one domain's sentences share that domain's mean, so they lie closer to each other than
to the words that they are like. The known words show this error, since their true vectors are at
hand. A ridge regression from their inferred vectors to the true ones takes it away.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsldep.core.files import make_fingerprint
from fsldep.core.sentence import Sentence, intern
from fsldep.core.settings import flatten_settings, list_defaults
from fsldep.fewshot import FewShotMethod
from fsldep.inference.calibration import TrialMaker, calibrate_on_trials, infer_trials
from fsldep.inference.confidence import Calibration, Inferences
from fsldep.migrations import drop_later_settings
from fsldep.space import VectorSpace, unit
from fsldep.space.fits import Correction

log = logging.getLogger(__name__)

_MIN_WORDS = 20  # for a correction
_FOLDS = 10
# These three were chosen by cross-validation on the known words of a medical corpus.
_PENALTY = 3
_PRIOR_SCALE = 1.3  # the penalty pulls toward the identity matrix times this
_MEAN_SHARE = 0.75  # of the true vectors' mean, which all corrected vectors then have in common


def fingerprint_method(space: VectorSpace, method: FewShotMethod) -> str:
    """Hash what decides a method's vectors: its name, any fitted weights, and its settings.

    Settings count only where they differ from the fit's, the defaults, or what a method did before
    it had them. So a stored hash still holds when a method gains a setting.
    """
    usual, weights = flatten_settings(list_defaults(type(method))), {}
    if method.learned:
        usual |= flatten_settings(space.fits[method.name].settings)
        weights = space.fits[method.name].weights
    settings = flatten_settings(getattr(method, "settings", {}) | method.choose_settings(space))
    changed = {key: value for key, value in settings.items() if value != usual.get(key)}
    about = json.dumps([method.name, drop_later_settings(changed)], sort_keys=True, default=str)
    return make_fingerprint(about, *(weights[name] for name in sorted(weights)))


def find_correction(space: VectorSpace, method: FewShotMethod) -> Correction | None:
    """Give the space's correction, if it was learned for this very method."""
    correction = space.correction
    if correction and correction.method == fingerprint_method(space.trained, method):
        return correction
    return None


def adapt_to_corpus(
    space: VectorSpace, method: FewShotMethod, examples: Mapping[str, Sequence[Sentence]]
) -> tuple[Calibration | None, Correction | None]:
    """Fit a correction, keep it if it helps, and calibrate the confidence for what is kept.

    Both the test and the calibration see only vectors that were corrected without their own word.

    Args:
        space: Without inferred words.
        method: One that is ready for it.
        examples: Sentences from the corpus for some known words.
    """
    if not examples:
        return None, None
    trials = [*TrialMaker(space, examples)]
    inferences, correction = infer_trials(space, method, trials), None
    if len(examples) < _MIN_WORDS:
        log.info(f"The vectors are not corrected, as {len(examples)} known word(s) are too few.")
    elif method.table(space) is space.vectors:
        whole = np.array([trial.has_all for trial in trials])  # one trial of each word
        corrected = _correct_out_of_fold(inferences, whole)
        if _test_gain(inferences, corrected, whole):
            correction = Correction(
                fingerprint_method(space, method),
                _fit_matrix(inferences, whole),
                calibrate_on_trials(corrected, trials).to_list(),
            )
            inferences = corrected
    return calibrate_on_trials(inferences, trials, in_corpus=True), correction


def _fit_matrix(known: Inferences, used: np.ndarray) -> np.ndarray:
    """Fit the ridge regression on those of some known words' vectors that `used` marks.

    It has no intercept, so it changes a vector less, the less that is like the domain's.
    """
    space = known.space
    used = used & np.isfinite(known.vectors).all(1) & known.vectors.any(1)
    inferred = unit(known.vectors[used]).astype(np.float64)
    true = unit(space.vectors[space.vocabulary.ids(known.words)[used]])
    wanted = true - (1 - _MEAN_SHARE) * true.sum(0) / max(1, len(true))
    penalty = _PENALTY * np.eye(inferred.shape[1])
    gram, moments = inferred.T @ inferred, inferred.T @ wanted
    return np.linalg.solve(gram + penalty, moments + _PRIOR_SCALE * penalty).astype(np.float32)


def _correct_out_of_fold(known: Inferences, used: np.ndarray) -> Inferences:
    """Correct each vector by a matrix that was fitted on the `used` vectors of other words."""
    folds = intern(known.words, {}) % _FOLDS
    matrices = [_fit_matrix(known, used & (folds != fold)) for fold in range(_FOLDS)]

    def correct(vectors: np.ndarray) -> np.ndarray:
        corrected = np.empty_like(vectors)
        for fold, matrix in enumerate(matrices):
            corrected[folds == fold] = vectors[folds == fold] @ matrix
        return corrected

    unspelled = None if known.unspelled is None else correct(known.unspelled)
    return replace(known, vectors=correct(known.vectors), unspelled=unspelled)


def _test_gain(before: Inferences, after: Inferences, tested: np.ndarray) -> bool:
    """Tell whether the true vectors clearly rank better after the correction, and log the ranks."""
    from fsldep.evaluation.statistics import is_clear_gain, rank_true_words  # which needs PyTorch

    space = before.space
    rows = space.vocabulary.ids(before.words)[tested]
    old = rank_true_words(before.vectors[tested], rows, space.vectors)
    new = rank_true_words(after.vectors[tested], rows, space.vectors)
    change = (
        f"their median rank from {np.median(old):,.0f} to {np.median(new):,.0f}, and their MRR "
        f"from {np.mean(1 / old):.3f} to {np.mean(1 / new):.3f}"
    )
    words = f"{len(rows):,} known words{' under made-up names' if before.method.spelling else ''}"
    if is_clear_gain(np.log(old) - np.log(new)):
        log.info(f"The vectors are corrected by {words}. Each held out, that takes {change}.")
        return True
    log.info(f"The vectors are not corrected, as {words} show no clear gain. It takes {change}.")
    return False
