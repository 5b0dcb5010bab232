"""Time and private memory for a corpus of CoNLL-U files, beside the same files repeated.

    python benchmarks/scale.py FOLDER [--times 10] [KEY=VALUE ...]

The repeated corpus has `data.min_count` raised alike, so that both train the same tables.
"""

import argparse
import tempfile
from pathlib import Path

from watch import Job, in_turns


def preparing(root: Path, files: list[Path], times: int) -> Job:
    (folder := root / f"in{times}").mkdir()
    for copy in range(times):
        for file in files:
            (folder / f"{copy}-{file.name}").symlink_to(file.absolute())
    return Job(root, "prepare", "data=files", f"data.path={folder}", turn=2 * times)


def training(root: Path, store: str, times: int, overrides: list[str]) -> Job:
    data = ["data=files", f"data.path={store}", f"data.min_count={20 * times}"]
    one_epoch = ["model=depmatrix_arcs", "trainer.max_epochs=1", "evaluation.benchmarks=[heldout]"]
    out = f"out={root / str(times)}"
    return Job(root, "train", *data, *one_epoch, *overrides, out, turn=2 * times)


def figures(prepared: Job, trained: Job) -> dict[str, float]:
    each = 1e6 / prepared.tokens
    epoch = trained.when("Epoch 0: loss") - trained.when("Training depmatrix")
    return {
        "Million tokens": prepared.tokens / 1e6,
        "`prepare`, µs a token": each * prepared.seconds,
        "`prepare`, peak MB": max(prepared.memory),
        "`train`, µs a token": each * trained.seconds,
        "Its epoch alone, µs a token": each * epoch,
        "`train`, peak MB": max(trained.memory),
        "The store, MB": float(prepared.field("On disk").split()[0].replace(",", "")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, default=10)
    arguments, overrides = parser.parse_known_args()
    files = sorted(arguments.folder.iterdir())
    with tempfile.TemporaryDirectory() as name:
        root, sizes = Path(name), (1, arguments.times)
        prepared = in_turns([preparing(root, files, times) for times in sizes])
        stores = zip((job.field("Store") for job in prepared), sizes, strict=True)
        trained = in_turns([training(root, *each, overrides) for each in stores])
    once, repeated = map(figures, prepared, trained)
    print(f"| | Once | {arguments.times} times | Ratio |\n| --- | --- | --- | --- |")
    for key, value in once.items():
        print(f"| {key} | {value:,.2f} | {repeated[key]:,.2f} | {repeated[key] / value:.2f} |")


if __name__ == "__main__":
    main()
