"""Send scores to a run's loggers. W&B also gets their axis, a headline and some neighbours."""

import re
from collections.abc import Iterable

import numpy as np
from lightning.pytorch.loggers import Logger, WandbLogger

from fsldep.core.text import is_alphabetic
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV
from fsldep.space import VectorSpace

HEADLINE = "headline/"  # begins the key under which W&B gets a main score a second time
# The ends of those scores' keys, with their titles.
HEADLINE_SCORES = {
    "mean_margin": "Mean of DN, Chimera and CRW's margin",
    "dn/mrr": "DN MRR",
    "chimera/l4": "Chimera, 4 sentences",
    "crw/4": "CRW, 4 sentences",
    "heldout/4/mrr": "Held-out words' MRR, 4 sentences",
    "similarity/men": "MEN",
    "similarity/simlex": "SimLex-999",
}
_IS_HEADLINE = re.compile(f"(?!.*coverage/)(.*/)?({'|'.join(HEADLINE_SCORES)})")

_SHOWN_WORDS = 20  # in the table of neighbours
_COMMON_SHARE = 0.05  # of the words, which are too general for their neighbours to tell much


def log_results(
    loggers: Iterable[Logger], space: VectorSpace, scores: Scores, *, step: int, epoch: int
) -> None:
    """Send scores to each logger, as those of the space after this step and this epoch."""
    for logger in loggers:
        logged = scores | {"epoch": epoch}
        if isinstance(logger, WandbLogger):
            logged |= _define_metrics(logger, scores)
            columns = ["word", "count", "neighbours"]
            logger.log_table("neighbours", columns, _tabulate_neighbours(space), step=step)
        logger.log_metrics(logged, step)


def _define_metrics(logger: WandbLogger, scores: Scores) -> Scores:
    """Tell W&B to chart only the main scores, by epoch. Returns those under their headline keys.

    Only a development score gets a best value, as choosing an epoch by a test score is tuning.
    """
    run, headline = logger.experiment, {}
    for key, score in scores.items():
        run.define_metric(key, step_metric="epoch", hidden=True)
        if _IS_HEADLINE.fullmatch(key):
            summary = "max,last" if key.startswith(DEV) else "last"
            run.define_metric(HEADLINE + key, step_metric="epoch", summary=summary)
            headline[HEADLINE + key] = score
    return headline


def _tabulate_neighbours(space: VectorSpace) -> list[list[object]]:
    """List some words, from fairly common to rare, each with its count and its neighbours."""
    is_word = np.array([is_alphabetic(word) for word in space.words], bool)
    rows = np.flatnonzero(is_word & ~space.vocabulary.is_stop_word)  # the commonest come first
    if not len(rows):
        return []
    places = np.geomspace(max(1, _COMMON_SHARE * len(rows)), len(rows), _SHOWN_WORDS)
    table: list[list[object]] = []
    for row in rows[np.unique(places.astype(int) - 1)]:
        word = space.words[row]
        neighbours = ", ".join(other for other, _ in space.neighbours(word))
        table.append([word, int(space.vocabulary.counts[row]), neighbours])
    return table
