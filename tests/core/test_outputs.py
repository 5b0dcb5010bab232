"""An output never replaces an input or another output, and a picture only when that is asked."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, command, files_in, write

import fsldep
from fsldep import FsldepError
from fsldep.core.files import atomic
from fsldep.space.formats import load as loading

VECTORS = "cat 1 0 0\ndog 1 1 0\nbus 0 1 1\ntram 0 0 1\n"
PARSE = "1\twug\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\tcat\t_\t_\t_\t_\t0\troot\t_\t_\n\n"
STORED = ROOT / "tests" / "formats" / "1" / "optional"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with inputs of every kind and other names for them."""
    monkeypatch.chdir(tmp_path)
    write(Path("v.txt"), VECTORS)
    write(Path("wug.conllu"), PARSE)
    write(Path("words.svg"), "wug\tThe wug saw a cat.\n")
    write(Path("corpus/page.html"), "The wug saw a cat.\n")
    write(Path("v.txt.vectors.npy"), "an array of gensim's")
    Path("symbolic.txt").symlink_to("v.txt")
    Path("hard.txt").hardlink_to("v.txt")
    Path("parse.svg").symlink_to("wug.conllu")
    Path("corpus/linked.txt").symlink_to(tmp_path / "words.svg")
    with zipfile.ZipFile("v.zip", "w") as archive:
        archive.write("v.txt")
    for name in ("space", "parser", "store"):
        shutil.copytree(STORED / name, Path("run", name))
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "export v.txt v.txt --limit 2",
        "export symbolic.txt v.txt",
        "export v.txt hard.txt",
        "export v.txt missing/../v.txt",
        "export v.txt v.txt.vectors.npy --format text",
        "export v.zip/v.txt v.zip --format text",
        "export run run/space/vocabulary.json --format text",
        "export v.txt run/parser/lexicon.json --format text --parser run",
        "infer v.txt --input words.svg --map words.svg",
        "infer v.txt wug --conllu wug.conllu --picture parse.svg",
        "infer v.txt wug --conllu wug.conllu --picture new.svg --map corpus/../new.svg",
        "harvest v.txt corpus --out new --map corpus/page.html",
        "harvest v.txt corpus --out new --map words.svg",
        "harvest v.txt wug.conllu --words words.svg --out new --map words.svg",
        "harvest v.txt wug.conllu --out new.svg --map new.svg",
        "parse run/parser wug.conllu --out wug.conllu",
        "parse run/parser wug.conllu --out run/parser/lexicon.json",
        "parse run/parser - --out wug.conllu",
        "doctor --benchmark --store run/store --out run/store/words.json",
    ],
)
def test_a_command_refuses_to_replace_an_input_before_any_work(line, folder, monkeypatch):
    monkeypatch.setattr(loading, "choose_reader", lambda *_: pytest.fail("began to load"))
    before = files_in(folder)
    with Path("wug.conllu").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        with pytest.raises(SystemExit, match=r"would replace .*the input|are the same file"):
            command(*line.split(), "--overwrite")
    assert files_in(folder) == before


def test_a_space_is_never_exported_over_its_source(folder, monkeypatch):
    space = fsldep.load("symbolic.txt", limit=3)
    extended = space.extended(space.infer("wug", fsldep.read_conllu("wug.conllu")))
    monkeypatch.chdir("corpus")
    for each in (space, extended, extended.trained):
        for path in (folder / "v.txt", each.folder / "vocabulary.json"):
            with pytest.raises(FsldepError, match="would replace"):
                each.export(path, "text", overwrite=True)
    assert (folder / "v.txt").read_text() == VECTORS


def test_a_users_own_file_in_a_run_can_be_replaced():
    command("export", "run", "run/mine.txt")
    command("export", "run", "run/mine.txt", "--overwrite")


@pytest.mark.parametrize("kind", ["map", "explanation"])
def test_a_picture_replaces_a_file_only_when_asked_and_never_its_space(kind):
    space = fsldep.load(write(Path("vectors.svg"), VECTORS))
    result = space.infer("wug", fsldep.read_conllu("wug.conllu"))
    picture = space.map(result, 2) if kind == "map" else result.explain()
    mine = write(Path("mine.svg"), "mine")
    for name in ("mine.svg", "missing/../mine.svg"):
        with pytest.raises(FsldepError, match="exists"):
            picture.save(name)
    assert mine.read_text() == "mine"
    picture.save(mine, overwrite=True)
    assert mine.read_text().startswith("<svg")
    with pytest.raises(FsldepError, match="would replace"):
        picture.save("vectors.svg", overwrite=True)


def test_commands_replace_pictures_with_overwrite():
    pictures = [write(Path(name), "mine") for name in ("a.svg", "b.svg", "c.svg")]
    infer = "infer v.txt wug --conllu wug.conllu --picture a.svg --map b.svg"
    harvest = "harvest v.txt wug.conllu --min-count 1 --workers 1 --out new --map c.svg"
    for line in (infer, harvest):
        command(*line.split(), "--overwrite")
    assert all(picture.read_text().startswith("<svg") for picture in pictures)


@pytest.mark.parametrize("exists", [True, False])
def test_a_space_is_saved_through_a_link(exists):
    if exists:
        Path("disk").mkdir()
    Path("out").symlink_to("disk")
    fsldep.load("v.txt").save("out")
    assert Path("out").is_symlink()
    assert fsldep.load("disk").words[0] == "cat"


def test_an_empty_folder_is_filled_since_a_mount_point_cannot_be_replaced():
    Path("out/lost+found").mkdir(parents=True)
    before = Path("out").stat().st_ino
    fsldep.load("v.txt").save("out")
    assert Path("out").stat().st_ino == before
    assert not [name for name in os.listdir("out") if name.startswith(".")]  # noqa: PTH208
    assert fsldep.load("out").words[0] == "cat"


def test_an_output_that_cannot_be_made_is_refused_before_any_work():
    with pytest.raises(SystemExit, match=r"v\.txt is no folder"):
        command("harvest", "no_such_space", "corpus", "--out", "wug.conllu/../v.txt/out")


def test_the_next_save_clears_what_a_killed_one_left_but_not_what_is_being_written():
    killed = "with atomic(Path('out')) as scratch: scratch.touch(); os._exit(9)"
    imports = "import os; from pathlib import Path; from fsldep.core.files import atomic"
    subprocess.run([sys.executable, "-c", f"{imports}\n{killed}"], check=False)
    assert [*Path().glob(".out*")]
    own = write(Path(".notes.20240101.partial"))
    with atomic(Path("other")) as scratch:
        scratch.write_text("whole")
        fsldep.load("v.txt").save("out")
    assert Path("other").read_text() == "whole"
    assert [*Path().glob(".*")] == [own]
