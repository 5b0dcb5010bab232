"""The real W&B client, offline. The tests read the log that `wandb sync` would upload."""

import json
import re
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import metrics, quickly, run, write
from wandb.proto.wandb_internal_pb2 import Record

import fsldep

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
    sweep += ["logger.log_space=true", "logger.tags=[mine]"]
    assert "diverged" in start("train", *sweep, f"out={tmp_path}").output(1)

    jobs = [tmp_path / str(job) for job in range(3)]
    starts = [records(job, "run")[0] for job in jobs]
    assert len({each.run_id for each in starts}) == 3
    assert len({each.run_group for each in starts} - {""}) == 1
    assert [records(job, "exit")[0].exit_code for job in jobs] == [0, 0, 1]
    assert [each.display_name for each in starts[:2]] == ["model.rate=0.1", "model.rate=0.2"]
    assert starts[0].job_type == "train"
    assert {"mine", "depmatrix", "dm_additive"} <= set(starts[0].tags)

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
    table = next(jobs[1].glob("wandb/offline-run-*/files/media/table/predictions/dn*"))
    assert {"method", "word", "rank", "nearest"} <= set(json.loads(table.read_text())["columns"])

    defined = {record.name: record for record in records(jobs[1], "metric")}
    best = {name for name, record in defined.items() if record.summary.max}
    assert "headline/dev/dm_additive/dn/mrr" in best
    assert all(name.startswith("headline/dev/") for name in best)
    assert defined["dm_additive/dn/mrr"].options.hidden
    assert defined["headline/dm_additive/dn/mrr"].step_metric == "epoch"
    assert [row["epoch"] for row in history if "headline/dm_additive/dn/mrr" in row] == [0, 1]

    (space,) = [each for each in records(jobs[1], "artifact") if each.type == "space"]
    for entry in space.manifest.contents:
        write(tmp_path / "fetched" / entry.path, Path(entry.local_path).read_bytes())
    assert fsldep.load(tmp_path / "fetched").fingerprint == fsldep.load(jobs[1]).fingerprint


def test_a_resumed_run_is_the_same_run(small, tmp_path, wandb_in_process):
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


class Service(BaseHTTPRequestHandler):
    """Answers the queries that W&B's client sends when it saves a view."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = {"viewer": {"id": "1", "entity": "team", "username": "team"}}
        if "upsertView" in request["query"]:
            self.server.views.append(request["variables"])
            data = {"upsertView": {"view": {"id": "2", "name": request["variables"]["name"]}}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *arguments):
        pass


def test_the_dashboard_is_saved_and_each_chart_finds_a_curve(start, small, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.views = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        login = {"WANDB_BASE_URL": address, "WANDB_API_KEY": "0" * 40, "HOME": str(tmp_path)}
        saving = start("dashboard", "words", **login)
        offline = ["logger=wandb", "logger.offline=true", *quickly("neural_alacarte")]
        offline.append("evaluation.crw_dev_sentences=7")
        start("train", *small, *offline, "out=run").output()
        assert f"{address}/team/words?nw=" in saving.output()
        server.shutdown()

    (view,) = server.views
    logged = {key for row in records(tmp_path / "run", "history") for key in values(row.item)}
    patterns = re.findall(r'"metricRegex":"([^"]+)"', view["spec"])
    assert len(patterns) > 10
    for pattern in patterns:
        assert any(re.match(pattern, key) for key in logged), pattern
    for name in set(re.findall(r'"((?:report|predictions)/\w+)"', view["spec"])):
        assert any(key.startswith(name) for key in logged), name


def test_a_dashboard_needs_a_login(start, tmp_path):
    bare = {"HOME": str(tmp_path), "WANDB_API_KEY": None}
    assert "wandb login" in start("dashboard", **bare).output(1)
