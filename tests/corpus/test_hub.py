"""The real Hugging Face client, against a hub on loopback."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub.constants
import pyarrow.parquet
import pytest
import toy
from conftest import PARSER, config, prepared

from fsldep import FsldepError
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.sources import HubDataset
from fsldep.parsing.locations import FAST
from fsldep.runtime.config import read_settings
from fsldep.runtime.corpus import CorpusPlan

COMMIT = "c" * 40
CARD = [
    {"config_name": name, "data_files": [{"split": s, "path": f"{name}/{s}-*"} for s in splits]}
    for name, splits in [("20231101.en", ["train"]), ("wikitext-103-raw-v1", ["test", "train"])]
]


def parquet(*texts):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), file)
    return file.getvalue()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        name = path.partition(f"/resolve/{COMMIT}/")[2]
        if path.startswith("/api/datasets/") and "missing" not in path:
            about = {"id": "a/b", "sha": COMMIT, "cardData": {"configs": hub.card}}
            body = json.dumps(about | {"siblings": [*map(self.listed, hub.files)]}).encode()
        elif name in hub.files:
            body = hub.served.get(name, hub.files[name])
        else:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        self.send_header("ETag", hashlib.sha256(hub.files.get(name, b"")).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            hub.sent += [name] if name else []
            cut = name and len(hub.sent) <= hub.cuts
            self.wfile.write(body[start : start + 5 if cut else None])

    def listed(self, name):
        data = self.server.files[name]
        blob = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
        large = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest(), "pointerSize": 1}
        return {"rfilename": name, "blobId": blob, "lfs": large if "parquet" in name else None}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.card, server.served, server.sent, server.cuts = CARD, {}, [], 0
        server.files = {
            "README.md": b"About.",
            "20231101.en/train-0.parquet": parquet("Title\n\nThe old dog slept by the warm fire."),
            "20231101.en/train-1.parquet": parquet("A young cat sat on the garden wall."),
            "wikitext-103-raw-v1/test-0.parquet": parquet("Not this."),
            "wikitext-103-raw-v1/train-0.parquet": parquet(" = Title = \n", " It was 1 @.@ 5 m . "),
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        constants = huggingface_hub.constants  # which read HF_ENDPOINT when they were imported
        for name in ("HUGGINGFACE_CO_URL_TEMPLATE", "ENDPOINT"):
            url = getattr(constants, name).replace(constants.ENDPOINT, address)
            monkeypatch.setattr(constants, name, url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between its tries
        monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FSLDEP_OFFLINE")
        yield server
        server.shutdown()


def texts(*overrides):
    store = CorpusPlan(
        read_settings(config(*overrides, "data.workers=1"), DataSettings, "data")
    ).store()
    return [" ".join(parse.words) for parse in store.shards[0]]


WIKIPEDIA = ["The old dog slept by the warm fire .", "A young cat sat on the garden wall ."]


def test_the_ready_configs_download_once_and_then_work_offline(hub, monkeypatch):
    assert texts("data=wikipedia") == WIKIPEDIA
    assert texts("data=wikitext103") == ["It was 1.5 m ."]
    monkeypatch.setenv("FSLDEP_OFFLINE", "1")
    assert texts("data=wikipedia", "data.min_words=1") == ["Title", *WIKIPEDIA]
    assert len(hub.sent) == 3


def test_a_token_limit_downloads_only_what_it_needs(hub):
    assert texts("data=wikipedia", "data.max_tokens=9e0") == WIKIPEDIA[:1]
    assert hub.sent == ["20231101.en/train-0.parquet"]


def test_a_cut_connection_is_taken_up_again(hub):
    hub.cuts = 1
    assert texts("data=wikipedia") == WIKIPEDIA
    assert len(hub.sent) == 3


def test_a_connection_that_is_always_cut_is_named(hub):
    hub.cuts = 1000
    with pytest.raises(FsldepError, match=r"^Could not download wikimedia/wikipedia [^\n]*$"):
        texts("data=wikipedia")
    hub.cuts = 0
    assert texts("data=wikipedia") == WIKIPEDIA


@pytest.mark.parametrize("name", ["train.parquet", "data/train.jsonl"])
def test_a_wrong_checksum_is_refused_and_not_kept(hub, name):
    content = parquet("It rained.") if "parquet" in name else b'{"text": "It rained."}'
    hub.card, hub.files = None, {name: content, "test.jsonl": b'{"text": "No. Not this."}'}
    hub.served = {name: content.replace(b"rained", b"snowed")}
    with pytest.raises(FsldepError, match="wrong checksum"):
        prepared(HubDataset("a/b"))
    hub.served = {}
    assert prepared(HubDataset("a/b")).words == ["It", "rained", "."]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            ["data.parser=fr_core_news_sm"],
            r"data\.subset is '20231101\.fr'. Choose from: 20231101\.en",
        ),
        (["data.split=test"], r"data\.split is 'test'. Choose from: train"),
        (["data.dataset=a/missing"], r"Could not download a/missing .*404"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, overrides, message):
    with pytest.raises(FsldepError, match=message):
        texts("data=wikipedia", *overrides)


def test_a_parsed_data_set_gets_spacy_and_raw_text_the_fast_parser(hub):
    def name_parser(**settings):
        return CorpusPlan(DataSettings(**settings)).parser_and_language[0].name

    assert name_parser(dataset="wikimedia/wikipedia", subset="20231101.{language}") == FAST
    hub.card, hub.files = None, {"train.conllu": toy.to_conllu(toy.sentences(3)).encode()}
    assert name_parser(dataset="a/b") == PARSER
