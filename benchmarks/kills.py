"""Kill `prepare` and `train` at random moments, fill the disk, and check that nothing is lost.

    unshare --map-root-user --mount python benchmarks/kills.py $FSLDEP_DATA/wiki38m

Overrides follow the corpus, as `model=skipgram data.parse=false` do for a store without parses.
It needs Linux, and the right to mount a small tmpfs, which `unshare` gives. Each killed command is
run again until it ends, and must then have made the same bytes as an unbroken one.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import fsldep
from fsldep.core.files import read_json, verify_checksums
from fsldep.core.sentence import Sentences
from fsldep.corpus.store import Store
from fsldep.runtime.checkpoints import CHECKPOINT, SavedRun

# The real command, with shards small enough that kills fall among many of them.
PROGRAM = """
import fsldep.apps.cli, fsldep.corpus.store
fsldep.corpus.store.SHARD_TOKENS = 200_000
fsldep.apps.cli.main()
"""
SAVES = ["corpora/*/*.part", str(CHECKPOINT), "space/space.json"]
TRAIN = "model=depmatrix model.threads=1 checkpoint.minutes=0.002 data.block_tokens=50000 "
TRAIN += "trainer.max_epochs=2 evaluation.benchmarks=[heldout] resume=true"


class Command:
    def __init__(self, arguments: list[str], progress: Callable[[Path], Any]) -> None:
        """`progress` checks all that is complete in a folder, and says how much that is."""
        self.arguments, self.progress = arguments, progress

    def start(self, folder: Path, output: Any = subprocess.DEVNULL) -> psutil.Popen:
        command = [sys.executable, "-c", PROGRAM, *self.arguments, f"out={folder}"]
        environment = os.environ | {"FSLDEP_CACHE": str(folder)}
        return psutil.Popen(command, env=environment, stdout=output, stderr=output, text=True)

    def finish(self, folder: Path, status: int = 0) -> str:
        job = self.start(folder, subprocess.PIPE)
        text = "".join(job.communicate())
        assert job.returncode == status and "Traceback" not in text, text
        return text

    def killed(self, folder: Path, delay: float) -> bool:
        """The delay counts from the command's first save, as imports take most of a short run."""
        before, job = written(folder), self.start(folder)
        while job.poll() is None and written(folder) <= before:
            time.sleep(0.01)
        time.sleep(delay)
        if job.poll() is not None:
            assert job.returncode == 0
            return False
        orphans = job.children(recursive=True)
        job.kill()
        job.wait()
        deadline = time.monotonic() + 20
        while any(map(alive, orphans)):
            assert time.monotonic() < deadline, "a worker outlived its job"
            time.sleep(0.1)
        return True


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def written(folder: Path) -> set[tuple[Path, float]]:
    with suppress(FileNotFoundError):
        files = (file for pattern in SAVES for file in folder.glob(pattern))
        return {(file, file.stat().st_mtime) for file in files}
    return set()


def parts_done(folder: Path) -> tuple[bool, int]:
    if stores := [*folder.glob("corpora/*/store.json")]:
        return True, Store(stores[0].parent).verified().token_count
    done = 0
    for path in sorted(folder.glob("corpora/*/0*.json")):
        verify_checksums(path.parent / "store", (record := read_json(path))["checksums"])
        done = record["parts"]
    for path in sorted(folder.glob("corpora/*/*.part")):
        Sentences.load(path)
        done += int(path.stem) == done
    return False, done


def steps_done(folder: Path) -> tuple[int, int]:
    words = len(fsldep.load(folder).words) if (folder / "space").exists() else 0
    saved = (folder / CHECKPOINT).exists()
    return SavedRun.load(folder / CHECKPOINT).place.steps if saved else 0, words


def result(folder: Path) -> Any:
    if (folder / "space").exists():
        return fsldep.load(folder).fingerprint, read_json(folder / "metrics.json")
    (manifest,) = folder.glob("corpora/*/store.json")
    return {file.name: file.read_bytes() for file in Store(manifest.parent).folder.iterdir()}


def kill(command: Command, root: Path, kills: int, longest: float, expected: Any) -> None:
    """A command that ends before its kill is checked, and a new one begins."""
    moments, left, runs = random.Random(0), kills, 0
    while left:
        folder = root / str(runs := runs + 1)
        progress = [command.progress(folder)]
        while left and command.killed(folder, moments.uniform(0, longest)):
            left -= 1
            progress.append(command.progress(folder))
            if progress[-1] == command.progress(root / "whole"):
                break
        command.finish(folder)
        assert progress == sorted(progress), progress
        assert result(folder) == expected
        print(f"  done after each kill: {progress[1:]}", flush=True)
    print(f"{command.arguments[0]}: {kills} kills in {runs} run(s), and nothing lost", flush=True)


def fill(command: Command, disk: Path, sizes: list[int], expected: Any) -> None:
    """The disk has each of these sizes in turn, and then enough."""
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)
    try:
        progress = []
        for size in [*sizes, None]:
            subprocess.run(["mount", "-o", f"remount,size={size or '50%'}", disk], check=True)
            text = command.finish(disk, status=1 if size else 0)
            progress.append(command.progress(disk))
            if size:
                assert "No space left on device" in text, text
                print(f"  {text.splitlines()[-1]}, with {progress[-1]} done")
        assert progress == sorted(progress) and result(disk) == expected
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    print(f"{command.arguments[0]}: {len(sizes)} full disks, and nothing lost", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("overrides", nargs="*", help="for both commands")
    parser.add_argument("--tokens", type=int, default=4_000_000)
    parser.add_argument("--kills", type=int, default=30, help="half for each command")
    parser.add_argument("--within", type=float, default=1.0, help="seconds of work before a kill")
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as name:
        root, kills = Path(name), arguments.kills // 2
        data = [
            "data=files",
            f"data.path={arguments.corpus}",
            f"data.max_tokens={arguments.tokens}",
        ]
        prepare = Command(["prepare", *data, *arguments.overrides], parts_done)
        prepare.finish(whole := root / "prepare" / "whole")
        kill(prepare, whole.parent, kills, arguments.within, expected := result(whole))
        size = sum(map(len, expected.values()))
        fill(prepare, root / "disk1", [size // 3, size], expected)

        store = next(whole.glob("corpora/*/store.json")).parent
        settings = ["data=files", f"data.path={store}", *TRAIN.split(), *arguments.overrides]
        train = Command(["train", *settings], steps_done)
        train.finish(whole := root / "train" / "whole")
        kill(train, whole.parent, kills, arguments.within, expected := result(whole))
        size = (whole / CHECKPOINT).stat().st_size
        fill(train, root / "disk2", [size // 2, size * 3 // 2], expected)
        # With no checkpoints, the save that fills the disk is the space's.
        train.arguments.append("trainer.enable_checkpointing=false")
        fill(train, root / "disk3", [size // 2], expected)


if __name__ == "__main__":
    main()
