"""Time whole commands from raw text to vectors, beside gensim and fastText on the same file.

    pip install gensim fasttext
    python scripts/raw_text.py wiki38m wiki.txt
    python benchmarks/end_to_end.py wiki.txt [--tokens 4e6 38e6] [OVERRIDE ...]

Each command is a new process with an empty cache, and has all cores. Ours are the defaults with
five epochs, so they also score the benchmarks after each. The peers get our model's settings, and
their time includes gensim's tokeniser. The very first command also compiles Numba's functions, as
it does once after an installation, so it is run twice.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from scipy.stats import spearmanr

import fsldep
from fsldep.evaluation.benchmarks import Similarity
from fsldep.evaluation.statistics import cosines

CHARACTERS_IN_A_TOKEN = 5.28  # in wiki38m, with the spaces
EPOCHS = 5
# What our log says at the end of each stage. The last stage ends with the process.
STAGES = {
    "Starting": "Preparing ",
    "Preparing": "words in the vocabulary",
    "Training": "The vectors are saved",
}
TOKENISE = """
import os, sys
from gensim.utils import simple_preprocess
text, out, epochs, negatives = *sys.argv[1:3], *map(int, sys.argv[3:])
tokens, cores = out + ".tokens", len(os.sched_getaffinity(0))
with open(text, encoding="utf-8") as lines, open(tokens, "w", encoding="utf-8") as file:
    file.writelines(" ".join(simple_preprocess(line, min_len=1)) + "\\n" for line in lines)
"""
PEERS = {
    "gensim": """
from gensim.models import Word2Vec
model = Word2Vec(corpus_file=tokens, sg=1, vector_size=100, window=5, negative=negatives,
                 sample=1e-4, min_count=5, epochs=epochs, workers=cores)
model.wv.save(out)
""",
    "fastText": """
import fasttext
from gensim.models import KeyedVectors
model = fasttext.train_unsupervised(tokens, "skipgram", dim=100, ws=5, neg=negatives, t=1e-4,
                                    minCount=5, epoch=epochs, thread=cores, verbose=0)
words, vectors = model.words, KeyedVectors(100)
vectors.add_vectors(words, [model[word] for word in words])
vectors.save(out)
""",
}


def score_men(words: list[str], vectors: np.ndarray) -> float:
    """Spearman's correlation on those of MEN's pairs that have vectors."""
    rows = {word: row for row, word in enumerate(words)}
    firsts, seconds, ratings = Similarity().read(dev=False)["men"]
    pairs = np.array([[rows.get(word, -1) for word in side] for side in (firsts, seconds)])
    known = (pairs >= 0).all(0)
    return spearmanr(cosines(*vectors[pairs[:, known]]), ratings[known]).statistic


def time_peer(name: str, text: Path, negatives: int) -> tuple[float, float]:
    """Give a peer's seconds and its score on MEN."""
    with tempfile.TemporaryDirectory() as scratch:
        out, start = f"{scratch}/vectors", time.perf_counter()
        arguments = map(str, [text, out, EPOCHS, negatives])
        subprocess.run([sys.executable, "-c", TOKENISE + PEERS[name], *arguments], check=True)
        seconds = time.perf_counter() - start
        found = KeyedVectors.load(out)
    return seconds, score_men(found.index_to_key, found.vectors)


def time_ours(text: Path, overrides: list[str]) -> tuple[dict[str, float], float]:
    """Give the seconds of each stage of `fsldep train`, and its vectors' score on MEN."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [sys.executable, "-u", "-m", "fsldep", "train", "data=files", f"data.path={text}"]
        command += [f"trainer.max_epochs={EPOCHS}", f"out={out}", *overrides]
        environment = os.environ | {"FSLDEP_CACHE": f"{scratch}/cache"}
        ends, start = {}, time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
            for line in job.stdout:
                for stage in (stage for stage, mark in STAGES.items() if mark in line):
                    ends.setdefault(stage, time.perf_counter() - start)
        ends["Scoring at the end"] = time.perf_counter() - start
        assert job.returncode == 0
        stages = dict(zip(ends, np.diff([0, *ends.values()]), strict=True))
        with next(out.rglob("metrics.csv")).open() as file:
            scoring = sum(float(row["evaluation_seconds"] or 0) for row in csv.DictReader(file))
        stages["Training"] -= scoring
        space = fsldep.load(out)
        return stages | {"Scoring the epochs": scoring}, score_men(space.words, space.vectors)


def compare(text: Path, arguments: argparse.Namespace, is_first: bool) -> None:
    shared = [f"model.negatives={arguments.negatives}", *arguments.overrides]
    runs = {name: [f"model={name}"] for name in ("skipgram", "depmatrix")}
    if is_first:
        runs = {"skipgram, compiling": runs["skipgram"]} | runs
    ours = {name: time_ours(text, own + shared) for name, own in runs.items()}
    peers = {name: time_peer(name, text, arguments.negatives) for name in arguments.peers}

    against = [f"Against {name}" for name in peers]
    headings = ["Command", "Until the vectors are saved", *against, "MEN", "Stages"]
    rows = [headings, ["---"] * len(headings)]
    for name, (stages, men) in ours.items():
        seconds = sum(stages.values()) - stages["Scoring at the end"]
        ratios = [f"{theirs / seconds:.1f}" for theirs, _ in peers.values()]
        parts = ", ".join(f"{stage.lower()} {spent:.1f} s" for stage, spent in stages.items())
        rows.append([name, f"{seconds:.0f} s", *ratios, f"{men:.3f}", parts])
    for name, (seconds, men) in peers.items():
        rows.append([name, f"{seconds:.0f} s", *[""] * len(peers), f"{men:.3f}", ""])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("text", type=Path)
    options.add_argument("overrides", nargs="*", help="for our commands")
    options.add_argument("--tokens", type=float, nargs="+", default=[4e6, 38e6])
    options.add_argument("--negatives", type=int, default=15, help="for all; the peers' own is 5")
    options.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    arguments = options.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/numba"
        for tokens in arguments.tokens:
            with arguments.text.open(encoding="utf-8") as file:
                lines = file.readlines(int(tokens * CHARACTERS_IN_A_TOKEN))
            text = Path(scratch, "text.txt")
            text.write_text("".join(lines), encoding="utf-8")
            print(f"\nAbout {tokens:,.0f} tokens, in {text.stat().st_size / 1e6:.0f} MB")
            compare(text, arguments, is_first=tokens == arguments.tokens[0])


if __name__ == "__main__":
    main()
