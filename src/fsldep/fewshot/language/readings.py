"""Give a language model the text around each slot, and keep what it read in the cache."""

import logging
import time
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from fsldep.core.files import read_arrays, write_arrays
from fsldep.corpus.locations import cache_folder, cache_key
from fsldep.errors import FsldepError
from fsldep.fewshot.language.model import Gapped, LanguageModel, Readings
from fsldep.uses.contexts import Contexts, Text

log = logging.getLogger(__name__)

_CHUNK = 2048  # sentences in one file of the cache
_WORTH_KEEPING = 200  # sentences


def gapped(text: Text, reach: int) -> Gapped:
    """Up to `reach` tokens on each side of the first slot, or else of the sentence's start."""
    tokens, slots = text.tokens, set(text.slots)
    first = text.slots[0] if slots else -1

    def side(start: int, stop: int) -> tuple[str, ...]:
        runs = [""]
        for place in range(max(0, start), min(stop, len(tokens))):
            if place in slots:
                runs.append("")
            else:
                runs[-1] += " " * bool(place) + tokens[place]
        return tuple(runs)

    return side(first - reach, first), side(first + 1, first + 1 + reach)


def readings(model: LanguageModel, contexts: Contexts, reach: int) -> Readings:
    """There must be a sentence."""
    texts = [gapped(text, reach) for text in contexts.texts()]
    starts, began = range(0, len(texts), _CHUNK), time.perf_counter()
    bar = tqdm(starts, "Reading with the language model", leave=False, delay=3)
    parts, counts = zip(*(_cached(model, texts[at : at + _CHUNK]) for at in bar), strict=True)
    if (count := sum(counts)) >= _CHUNK:
        speed = count / (time.perf_counter() - began)
        log.info(f"{model.name} read {count:,} sentences, {speed:,.0f} a second")
    return Readings(*map(np.concatenate, zip(*parts, strict=True)))


def _cached(model: LanguageModel, texts: Sequence[Gapped]) -> tuple[Readings, int]:
    """Also gives the number that had to be read."""
    if len(texts) < _WORTH_KEEPING:
        return model.read(texts), len(texts)
    path = cache_folder() / "readings" / f"{cache_key([model.identity, texts])}.safetensors"
    if not path.exists():
        write_arrays(path, (found := model.read(texts))._asdict())
        return found, len(texts)
    try:
        return Readings(**read_arrays(path)[0]), 0
    except (ValueError, TypeError) as error:
        raise FsldepError(f"The cached readings in {path} are damaged. Delete the file.") from error
