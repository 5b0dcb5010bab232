"""The real W&B client, offline. The tests read the log that `wandb sync` would upload."""

import json
import os
import struct
import time
from unittest import mock

import pytest
import wandb
from conftest import metrics, run
from wandb.proto.wandb_internal_pb2 import Record

pytestmark = pytest.mark.slow

BLOCK = 32768


def records(folder, kind, attempt=0):
    """A .wandb file is a LevelDB log: 7-byte headers, and records cut at block boundaries."""
    path = sorted(folder.glob("wandb/offline-run-*/*.wandb"))[attempt]
    data, at, pending, found = path.read_bytes(), 7, b"", []
    while at + 7 <= len(data):
        if -at % BLOCK < 7:
            at += -at % BLOCK
        _, size, piece = struct.unpack_from("<IHB", data, at)
        pending += data[at + 7 : at + 7 + size]
        at += 7 + size
        if piece in (1, 4):  # a whole record, or its last piece
            found.append(Record.FromString(pending))
            pending = b""
    return [getattr(record, kind) for record in found if record.HasField(kind)]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_a_sweep_logs_one_whole_run_for_each_job(start, small, tmp_path):
    sweep = ["-m", "logger=wandb", "logger.offline=true", "model.rate=0.1,0.2,1e6", *small]
    assert "diverged" in start("train", *sweep, f"out={tmp_path}").output(1)

    jobs = [tmp_path / str(job) for job in range(3)]
    starts = [records(job, "run")[0] for job in jobs]
    assert len({each.run_id for each in starts}) == 3
    assert len({each.run_group for each in starts} - {""}) == 1
    assert [records(job, "exit")[0].exit_code for job in jobs] == [0, 0, 1]

    settings = values(item for record in records(jobs[1], "config") for item in record.update)
    assert settings["model"]["rate"] == 0.2
    history = [values(record.item) for record in records(jobs[1], "history")]
    assert sum("train/loss" in row and "train/triples_per_second" in row for row in history) == 10
    for key, value in metrics(jobs[1]).items():
        curve = [row[key] for row in history if key in row]
        assert (len(curve), curve[-1]) == (2, value)
    assert list(jobs[1].glob("wandb/offline-run-*/files/media/images/report/crw*.png"))
    table = next(jobs[1].glob("wandb/offline-run-*/files/media/table/neighbours*"))
    assert json.loads(table.read_text())["columns"] == ["word", "count", "neighbours"]


@pytest.fixture
def in_process():
    """Lightning and W&B leave settings in the environment, and a service running."""
    with mock.patch.dict(os.environ):
        yield
        wandb.teardown()


def test_a_resumed_run_is_the_same_run(small, tmp_path, in_process):
    app = [*small, "logger=wandb", "logger.offline=true", "evaluation.benchmarks=[]", "resume=true"]
    run("train", *app, "trainer.max_steps=7", f"out={tmp_path}")
    time.sleep(1)  # W&B names its folders by the second
    run("train", *app, f"out={tmp_path}")
    assert records(tmp_path, "run")[0].run_id == records(tmp_path, "run", 1)[0].run_id
    history = [values(record.item) for record in records(tmp_path, "history", 1)]
    assert [row["trainer/global_step"] for row in history if "train/loss" in row] == [8, 9, 10]


def test_online_without_a_login_stops_before_the_corpus_is_touched(start, tmp_path):
    bare = {"HOME": str(tmp_path), "FSLDEP_CACHE": str(tmp_path / "cache"), "WANDB_API_KEY": None}
    assert "wandb login" in start("train", "logger=wandb", f"out={tmp_path}", **bare).output(1)
    assert not (tmp_path / "cache").exists()
