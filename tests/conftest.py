import copy
import dataclasses
import functools
import gc
import json
import os
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported, which Lightning may do

import hypothesis
import numpy as np
import openpyxl
import processes
import pytest
import toy
import yaml
from hydra import compose, initialize_config_module
from hydra._internal.hydra import Hydra
from omegaconf._utils import get_yaml_loader

from fsldep.analysis.settings import StudyOptions, list_options
from fsldep.apps import cli
from fsldep.apps.jobs import run_app
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.prepare import prepare
from fsldep.corpus.readers import Reader
from fsldep.corpus.training import TrainingCorpus
from fsldep.corpus.workers import Workers
from fsldep.runtime.fitting import FURTHER_FIT, SHORT_FIT
from fsldep.space import VectorSpace

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
REAL_DATA = os.environ.get("FSLDEP_DATA")
PARSER = "en_core_web_sm"
STUDY_OPTIONS = {name: option.default for name, _, option in list_options(StudyOptions)}

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def _once_for_each_text(load):
    """Hydra parses some twenty unchanged files for each run, which is a sixth of a toy run."""
    cached = functools.cache(lambda text, loader: load(text, loader))
    loader = get_yaml_loader()

    def load_cached(stream, Loader):
        if Loader.__name__ != loader.__name__:
            return load(stream, Loader)
        return copy.deepcopy(cached(stream if isinstance(stream, str) else stream.read(), loader))

    return load_cached


def _only_for_sweeps(get_mode):
    """Hydra composes each config an extra time to see if it asks for a sweep, as sweep= does."""

    def get_mode_quickly(self, config_name, overrides):
        may_ask = any(each.startswith(("sweep=", "hydra.mode=")) for each in overrides)
        return get_mode(self, config_name, overrides) if may_ask else None

    return get_mode_quickly


yaml.load = _once_for_each_text(yaml.load)
Hydra.get_mode = _only_for_sweeps(Hydra.get_mode)


def options(group):
    """Every choice in a config group, so that a new one is tested by existing."""
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("[!_]*.yaml"))


def config(*overrides, name="train"):
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        return compose(name, list(overrides))


MODELS = [name for name in options("model") if name != "depmatrix_arcs"]  # which is no class
# test_language.py has the methods that load a language model.
NODES = {name: config(f"fewshot={name}").fewshot.get(name) for name in options("fewshot")}
LEARNED = [name for name, node in NODES.items() if node and "fit" in node and "model" not in node]
METHODS = [name for name, node in NODES.items() if node and not {"fit", "model"} & node.keys()]
SMALL_CRW = ["evaluation.crw_sentences=7", "evaluation.crw_dev_sentences=3"]


def prepared(path, **changes):
    reading = {key: changes.pop(key) for key in changes.keys() & vars(Reader())}
    workers = Workers(
        changes.pop("workers", 1), changes.pop("gpus", ()), changes.pop("scheduler", None)
    )
    settings = {"format": "auto", "workers": workers, "parser": PARSER, "language": "en"}
    return prepare(path, Reader(**reading), **settings | changes)


def corpus_of(folder, sentences, min_count=1, heldout_words=0):
    path = folder / "corpus.conllu"
    path.write_text(toy.to_conllu(sentences), encoding="utf-8")
    return TrainingCorpus(
        prepared(path), min_count=min_count, lowercase=True, heldout_words=heldout_words
    )


def space_of(vectors, counts=None, stop_words=(), labels=(), **arrays):
    """A space from a dictionary of vectors."""
    counts = np.array(counts or [1] * len(vectors))
    return VectorSpace(
        vocabulary=Vocabulary(list(vectors), counts, True, frozenset(stop_words)),
        vectors=np.array(list(vectors.values()), np.float32),
        labels=list(labels),
        model="test",
        parser=PARSER,
        language="en",
        corpus="none",
        **{name: np.array(array, np.float32) for name, array in arrays.items()},
    )


def poison(space, words):
    """The space with NaN in all the stored vectors of some words."""
    tables = {name: getattr(space, name).copy() for name in ("vectors", "context_vectors")}
    for table in tables.values():
        table[[space.words.index(word) for word in words if word in space.words]] = np.nan
    return dataclasses.replace(space, **tables)


def run(app, *overrides):
    """Run an app in this process, through Hydra's real command line."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [f"{app}.py", *map(str, overrides)])
        run_app(app)


def command(*arguments):
    """The same for `fsldep ARGUMENTS`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["fsldep", *map(str, arguments)])
        cli.main()


def refusal(app, *overrides):
    with pytest.raises(SystemExit) as stop:
        run(app, *overrides)
    assert isinstance(stop.value.code, str)  # Python prints it, and exits with 1
    return stop.value.code


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Toy benchmarks, an empty cache and no network."""
    root = tmp_path_factory.mktemp("environment")
    toy.write_benchmarks(root / "data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSLDEP_DATA", str(root / "data"))
        patch.setenv("FSLDEP_CACHE", str(root / "cache"))
        patch.setenv("FSLDEP_OFFLINE", "1")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        for name in ("CACHE", "CONFIG", "DATA"):
            patch.setenv(f"WANDB_{name}_DIR", str(root / "wandb"))
        patch.chdir(root)
        for recipe in (SHORT_FIT, FURTHER_FIT):  # the toy corpus needs few steps
            patch.setitem(recipe["fit"], "min_steps", 60)
        yield root


@pytest.fixture(scope="session")
def toy_file(environment):
    path = environment / "toy.conllu"
    path.write_text(toy.to_conllu(toy.corpus(4000)), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def toy_corpus(toy_file):
    return TrainingCorpus(prepared(toy_file), min_count=5, lowercase=True, heldout_words=20)


@pytest.fixture(scope="session")
def small(toy_file):
    """Overrides that shrink the real config to the toy corpus."""
    return [
        "data=files",
        f"data.path={toy_file}",
        "data.block_tokens=8000",
        "model.dim=20",
        "model.subsample=0.01",
        "model.threads=1",
        "model.tile_size=32",
        "model.batch_size=256",
        "trainer=cpu",
        "trainer.log_every_n_steps=1",
        "trainer.max_epochs=2",
        *SMALL_CRW,
    ]


@pytest.fixture(scope="session")
def runs(small, environment):
    """A finished run of each model."""
    for model in MODELS:
        run("train", f"model={model}", *small, f"out={environment / model}")
    return {model: environment / model for model in MODELS}


@pytest.fixture
def wandb_in_process():
    """Lightning and W&B leave settings in the environment, and a service running."""
    import wandb

    with mock.patch.dict(os.environ):
        yield
        wandb.teardown()


@pytest.fixture
def start(tmp_path):
    """Start `fsldep ARGUMENTS` in tmp_path, as a process of its own."""
    started = []

    def start(*arguments, **environment):
        started.append(processes.Job(arguments, environment, tmp_path, f".{len(started)}.out"))
        return started[-1]

    yield start
    for job in started:
        job.kill_all()


def pytest_collection_finish():
    """Spare the garbage collector from visiting all the libraries' objects again and again."""
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Mark the tests that need runs. Their files go first, so both processes end together."""
    for item in items:
        if {"start", "small", "real_data"} & {*item.fixturenames} or item.path.match("runtime/*"):
            item.add_marker("slow")
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (not slow[item.path], item.path))


def quickly(*names, epochs=30):
    """Overrides that choose learned methods, and shrink them to the toy corpus."""
    settings = [f"epochs={epochs}", "batch_words=32", "sentences=4"]
    shrunk = [f"fewshot.{name}.fit.{each}" for name in names for each in settings]
    return [f"fewshot=[{','.join(names)}]", *shrunk]


@pytest.fixture(scope="session")
def learned_run(small, environment):
    """A run whose space holds every learned method."""
    out = environment / "learned"
    run(
        "train",
        *small,
        "model.tied=false",
        "data.heldout_words=12",
        *quickly(*LEARNED),
        f"out={out}",
    )
    return out


@pytest.fixture
def real_data():
    if not REAL_DATA:
        pytest.skip("needs the real data sets: set FSLDEP_DATA")
    return ROOT / REAL_DATA


def write(path, content=""):
    """Text, bytes, or the rows of a spreadsheet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        book = openpyxl.Workbook()
        for row in content:
            book.active.append(row)
        book.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def no_hub():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield
