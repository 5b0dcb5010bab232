"""Preparing that is stopped, limited, shared or spread over a cluster."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import dask
import pytest
import toy
from conftest import command, prepared
from distributed import Client, SchedulerPlugin, SpecCluster
from distributed.scheduler import Scheduler

from fsldep import FsldepError
from fsldep.corpus import readers
from fsldep.corpus.formats import conllu
from fsldep.corpus.workers import Workers
from fsldep.parsing.spacy_parser import SpacyParser


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """One file of 200 sentences, which gives about twenty parts and four shards."""
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conllu, "_PIECE_CHARACTERS", 3000)
    monkeypatch.setattr("fsldep.corpus.store.SHARD_TOKENS", 500)
    (tmp_path / "corpus.conllu").write_text(toy.to_conllu(toy.sentences(200)))
    return tmp_path / "corpus.conllu"


@pytest.fixture
def reads(monkeypatch):
    """The first line of each piece that is read."""
    lines, read = [], conllu.read
    monkeypatch.setattr(conllu, "read", lambda *piece: lines.append(piece[2]) or read(*piece))
    return lines


def files(store):
    return {path.name: path.read_bytes() for path in store.folder.iterdir()}


def stopped(monkeypatch, renames, work):
    """Whether `work` was stopped, as by a kill, just before so many files had been put in place."""
    replace, done = Path.replace, count(1)

    def failing(*paths):
        if next(done) == renames:
            raise KeyboardInterrupt
        return replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        try:
            work()
        except KeyboardInterrupt:
            return True
    return False


@pytest.mark.parametrize("limit", [None, 1234])
@pytest.mark.slow
def test_a_job_stopped_at_any_write_goes_on_to_the_same_store(corpus, reads, monkeypatch, limit):
    work = partial(prepared, corpus, max_tokens=limit)
    whole, pieces = files(work()), len(reads)
    for renames in count(1):
        monkeypatch.setenv("FSLDEP_CACHE", str(corpus.parent / str(renames)))
        reads.clear()
        if not stopped(monkeypatch, renames, work):
            break
        store = work()
        assert files(store) == whole
        assert len(reads) <= pieces + 1  # only the part that was being written is read again
        assert [path for path in store.folder.parent.iterdir() if path.is_dir()] == [store.folder]
    assert renames > pieces > 10


@pytest.mark.parametrize("pattern", ["store/00000.tokens.npy", "00000.json", "*.part"])
def test_damaged_unfinished_work_is_done_again(corpus, monkeypatch, pattern):
    whole = files(prepared(corpus))
    monkeypatch.setenv("FSLDEP_CACHE", str(corpus.parent / "again"))
    assert stopped(monkeypatch, 13, partial(prepared, corpus))
    path = min(corpus.parent.glob(f"again/corpora/*.unfinished/{pattern}"))
    path.write_bytes(path.read_bytes()[:-3] + b"???")
    assert files(prepared(corpus)) == whole


def test_two_jobs_at_once_read_the_corpus_once(corpus, reads):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(prepared, [corpus, corpus])
    assert first.folder == second.folder
    assert first.sentence_count == 200
    assert len(reads) == len(set(reads))


def test_a_token_limit_takes_the_first_whole_sentences_and_reads_no_more(corpus, reads):
    limited = prepared(corpus, max_tokens=35)
    assert list(limited.shards[0]) == toy.sentences(3)
    assert limited.counts.all()
    assert len(reads) == 1
    of_store = prepared(prepared(corpus).folder, max_tokens=990)
    assert [parse for shard in of_store.shards for parse in shard] == toy.sentences(99)
    assert prepared(of_store.folder, max_tokens=20).counts.all()


def test_a_late_fault_in_raw_text_is_found_before_any_parsing(tmp_path, monkeypatch):
    monkeypatch.delattr(SpacyParser, "parse_text")
    (tmp_path / "late.txt").write_bytes(b"Some words.\n" * 100_000 + b"caf\xe9")
    with pytest.raises(FsldepError, match=r"late\.txt is not utf-8"):
        prepared(tmp_path / "late.txt")


def test_too_many_distinct_words_are_refused_at_once(corpus, reads, monkeypatch):
    monkeypatch.setattr("fsldep.corpus.store.MAX_WORDS", 20)
    with pytest.raises(FsldepError, match="past the limit of 20 distinct words"):
        prepared(corpus)
    assert len(reads) == 1


def test_the_command_prints_statistics_and_leaves_only_the_store(corpus, monkeypatch, capsys):
    monkeypatch.chdir(corpus.parent)
    command("prepare", "data=files", f"data.path={corpus}", "data.workers=1", "model=skipgram")
    lines = dict(line.split(":", 1) for line in capsys.readouterr().out.splitlines() if ":" in line)
    assert lines["Tokens"].strip() == "2,000"
    assert lines["Sentences"].strip().startswith("200, of 10.0 tokens")
    assert lines["Store"].strip() == str(prepared(corpus).folder)
    assert {path.name for path in corpus.parent.iterdir()} == {"cache", "corpus.conllu"}


def test_each_gpu_gets_its_own_worker(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6")
    jobs = [partial(os.getenv, "CUDA_VISIBLE_DEVICES")] * 4
    assert list(Workers(2, range(2)).run(jobs)) == ["3", "5", "3", "5"]
    with pytest.raises(FsldepError, match=r"data\.gpus is 4"):
        list(Workers(gpus=range(4)).run(jobs))


@pytest.mark.slow
def test_parsing_on_a_gpu_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    (tmp_path / "text").write_text("No card here.")
    with pytest.raises(FsldepError, match="spaCy finds no GPU"):
        prepared(tmp_path / "text", gpus=[0])


def test_a_worker_with_a_large_cache_is_not_taken_for_a_leak():
    def grow(megabytes):
        sys.__dict__.setdefault("kept", []).append(b"x" * megabytes * 10**6)
        time.sleep(1.1 if megabytes else 0.1)  # loky looks at most once a second
        return os.getpid()

    jobs = [partial(grow, size) for size in [0] * 8 + [350] + [0] * 24]
    assert len({*Workers(2).run(jobs)}) <= 2


def test_a_dead_worker_is_named():
    with pytest.raises(FsldepError, match="A worker process died"):
        list(Workers(2).run([partial(os._exit, 1)] * 2))


class Killer(SchedulerPlugin):
    """Kills the worker that finishes the fourth job, while it still has jobs and results."""

    def __init__(self, workers):
        self.workers, self.finished = workers, count(1)

    def transition(self, key, start, finish, *arguments, worker=None, **more):
        if (start, finish) == ("processing", "memory") and next(self.finished) == 4:
            self.workers[self.scheduler.workers[worker].name].kill()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_store(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_CHARACTERS", 500)
    path = tmp_path / "one.txt"
    path.write_text("\n".join(" ".join(parse.words) for parse in toy.sentences(200)))
    local = files(prepared(path))
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))

    quiet = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with SpecCluster(scheduler={"cls": Scheduler, "options": quiet}) as cluster:
        worker = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--no-nanny"]
        worker += ["--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        workers = {name: subprocess.Popen([*worker, f"--name={name}"]) for name in "ab"}
        try:
            with Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            killer = Killer(workers)
            killer.scheduler = cluster.scheduler
            cluster.scheduler.add_plugin(killer)
            assert files(prepared(path, scheduler=cluster.scheduler_address)) == local
            time.sleep(0.1)
            assert {process.poll() for process in workers.values()} == {None, -9}
        finally:
            for process in workers.values():
                process.kill()


def test_a_scheduler_that_is_not_there(corpus):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(FsldepError, match="No Dask scheduler answers"),
    ):
        prepared(corpus, scheduler="tcp://127.0.0.1:9")
