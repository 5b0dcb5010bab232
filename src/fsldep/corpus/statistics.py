"""What a prepared corpus holds, in words."""

import numpy as np

from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.corpus.store import Store
from fsldep.errors import FsldepError


def describe_store(store: Store, min_count: int, lowercase: bool) -> dict[str, str]:
    labels = sum(np.bincount(s.tokens["label"], minlength=len(store.labels)) for s in store.shards)
    commonest = [store.labels[index] for index in np.argsort(-labels, kind="stable")[:8]]
    longest = max(shard.lengths.max() for shard in store.shards)
    size = sum(file.stat().st_size for file in store.folder.iterdir())
    mean = store.token_count / store.sentence_count
    return {
        "Tokens": f"{store.token_count:,}",
        "Sentences": f"{store.sentence_count:,}, of {mean:.1f} tokens (mean) to {longest:,}",
        "Distinct words": f"{len(store.words):,}",
        "Vocabulary": _vocabulary(store, min_count, lowercase),
        "Labels": f"{len(store.labels)}, most often {', '.join(commonest)}",
        "Parser": f"{store.parser} ({store.language})",
        "On disk": f"{size / 1e6:,.1f} MB in {len(store.shards)} shard(s)",
        "Store": str(store.folder),
    }


def _vocabulary(store: Store, min_count: int, lowercase: bool) -> str:
    counted = zip(store.words, store.counts.tolist(), strict=True)
    try:
        words = Vocabulary.build(counted, min_count=min_count, lowercase=lowercase, stop_words=())
    except FsldepError:
        return f"empty at data.min_count={min_count}"
    share = store.counts[words.ids(store.words) != UNKNOWN].sum() / store.token_count
    return f"{len(words):,} at data.min_count={min_count}, covering {share:.0%} of the tokens"
