"""Downloads of public data sets, from a server on loopback."""

import hashlib
import tarfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import files_in, write

from fsldep.corpus import download
from fsldep.corpus.download import DataFile, UnavailableError, fetch


class Handler(SimpleHTTPRequestHandler):
    """`faults` are for the next requests: a status, or None for a body that breaks off."""

    faults, asked = [], []

    def do_GET(self):
        self.asked.append((self.path, time.monotonic()))
        if not self.faults:
            return super().do_GET()
        self.send_response((fault := self.faults.pop(0)) or 200)
        self.send_header("Content-Length", "0" if fault else "9")
        self.send_header("Retry-After", "1" if fault == 429 else "0")
        self.end_headers()

    def copyfile(self, source, target):
        if not (Path(self.directory) / "cut").exists():
            super().copyfile(source, target)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Stands in for the source of `dn`, on loopback."""
    folder = tmp_path / "served"
    folder.mkdir()
    Handler.asked.clear()
    for name in "abc":
        (folder / name).write_text(name)
    listing = [DataFile(f"in/{n}.txt", hashlib.sha256(n.encode()).hexdigest(), n) for n in "abc"]
    handler = partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setitem(download.URLS, "dn", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download, "list_data_files", lambda name: listing)
        monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(download, "BACKOFF", 0.001)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FSLDEP_DATA")
        monkeypatch.delenv("FSLDEP_OFFLINE")
        yield folder
        server.shutdown()


def test_files_are_downloaded_once(served, monkeypatch):
    folder = fetch("dn")
    assert [(folder / "in" / f"{name}.txt").read_text() for name in "abc"] == list("abc")
    monkeypatch.setenv("FSLDEP_OFFLINE", "1")
    assert fetch("dn") == folder


def test_a_wrong_checksum_is_refused_and_not_kept(served):
    (served / "b").write_text("changed")
    with pytest.raises(UnavailableError, match="wrong checksum"):
        fetch("dn")
    (served / "b").write_text("b")
    assert (fetch("dn") / "in" / "b.txt").read_text() == "b"


def test_a_cut_connection_leaves_no_file(served):
    (served / "cut").touch()
    with pytest.raises(UnavailableError, match="Could not download dn"):
        fetch("dn")
    (served / "cut").unlink()
    assert (fetch("dn") / "in" / "a.txt").read_text() == "a"


def test_a_failed_download_says_in_one_line_how_to_supply_the_files(served):
    (served / "a").unlink()
    with pytest.raises(UnavailableError, match=r"^Could not download dn .*FSLDEP_DATA/dn.*$"):
        fetch("dn")


def test_offline_forbids_downloads(served, monkeypatch):
    monkeypatch.setenv("FSLDEP_OFFLINE", "1")
    with pytest.raises(UnavailableError, match="FSLDEP_OFFLINE"):
        fetch("dn")


@pytest.mark.parametrize("name", ["dn", "chimera", "crw", "crw-dev", "similarity"])
def test_the_pinned_checksums_are_those_of_the_real_files(real_data, name):
    files = [path for path in (real_data / name).rglob("*") if path.is_file()]
    real = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    pinned = {real_data / name / file.local: file.sha256 for file in download.list_data_files(name)}
    assert pinned == real


def test_a_busy_or_failing_server_is_asked_again_and_a_429_is_honoured(served):
    Handler.faults[:] = [429, 503, None]
    assert (fetch("dn") / "in" / "a.txt").read_text() == "a"
    paths, times = zip(*Handler.asked, strict=True)
    assert paths[:4] == ("/a",) * 4 and times[1] - times[0] > 0.9


@pytest.mark.parametrize("archived", ["abc", "aX", None])
def test_an_archive_replaces_the_requests_for_the_files_that_it_has_whole(
    served, monkeypatch, archived
):
    root = download.URLS["dn"]
    for name, value in {"_GITHUB": root, "_ARCHIVES": f"{root}/zip", "_MANY_FILES": 1}.items():
        monkeypatch.setattr(download, name, value)
    monkeypatch.setitem(download.URLS, "dn", f"{root}/me/repo/1f/data")
    for name in "abc":
        write(served / "me/repo/1f/data" / name, name)
    if archived:
        with tarfile.open(write(served / "zip/me/repo/tar.gz/1f"), "w:gz") as archive:
            for name, content in [*zip("abc", archived, strict=False), ("../../evil", "e")]:
                archive.add(write(served / "content", content), f"repo-1f/data/{name}")
    assert sorted(files_in(fetch("dn")).values()) == [b"a", b"b", b"c"]
    assert len(Handler.asked) == (2 if archived == "abc" else 4)
    assert not list(served.parent.rglob("evil"))
