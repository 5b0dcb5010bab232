"""Parse one text file with two workers, beside half as much of it with one.

    python benchmarks/parse_workers.py $FSLDEP_DATA/wiki38m [--tokens 5000000] [KEY=VALUE ...]

Any corpus will do. If it is parsed already, its tokens are joined into text again.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from watch import Job, in_turns

from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus


def write_text(corpus: Path, path: Path, tokens: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, each in enumerate(read_corpus(corpus, Reader()), 1):
            words = each.split() if isinstance(each, str) else each.words
            file.write(" ".join(words) + (" " if number % 4 else "\n"))
            if (tokens := tokens - len(words)) <= 0:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokens", type=int, default=5_000_000)
    arguments, overrides = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        jobs = []
        for workers in (1, 2):
            text = Path(name, f"{workers}.txt")
            write_text(arguments.corpus, text, arguments.tokens * workers // 2)
            data = ["data=files", f"data.path={text}", f"data.workers={workers}", *overrides]
            jobs.append(Job(Path(name), "prepare", *data))
        rates = [job.tokens / job.seconds for job in in_turns(jobs)]
    print("| Workers | Tokens | Tokens/s | Peak MB in each fifth of the run |")
    print("| --- | --- | --- | --- |")
    for workers, (job, rate) in enumerate(zip(jobs, rates, strict=True), 1):
        peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(job.memory, 5))
        print(f"| {workers} | {job.tokens:,} | {rate:,.0f} | {peaks} |")
    print(f"Two workers are {rates[1] / rates[0]:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
