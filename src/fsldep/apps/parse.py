"""`fsldep parse`: a corpus as CoNLL-U."""

import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from fsldep.core.files import atomic, check_apart, check_new
from fsldep.core.settings import Count, Natural, check_value
from fsldep.corpus.annotate import conllu_jobs
from fsldep.corpus.readers import Reader
from fsldep.corpus.workers import run_jobs
from fsldep.errors import FsldepError
from fsldep.parsing.interface import find_parser
from fsldep.parsing.neural.parser import TransitionParser


def main(arguments: Namespace) -> None:
    gpus, out = check_value("--gpus", arguments.gpus, Natural), arguments.out
    workers = check_value("--workers", arguments.workers, Count | None)
    parser = find_parser(arguments.parser, gpu=gpus > 0)
    if not isinstance(parser, TransitionParser):
        raise FsldepError(
            f"There is no parser in {arguments.parser}. Give a folder from `fsldep train-parser`."
        )
    check_apart([out], [arguments.input, Path(parser.name)])
    check_new(out, overwrite=arguments.overwrite)
    if out and arguments.input.is_dir() and out.resolve().is_relative_to(arguments.input.resolve()):
        raise FsldepError(f"{out} would become a part of the corpus. Put it outside that folder.")
    with tempfile.TemporaryDirectory() as spool:
        if str(path := arguments.input) == "-":  # telling its format takes a second reading
            with (path := Path(spool, "stdin")).open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        reader = Reader(arguments.encoding, column=arguments.column)
        jobs = conllu_jobs(parser, path, reader, arguments.format, arguments.keep_tags)
        if not out:
            sys.stdout.writelines(run_jobs(jobs, workers, gpus))
            return
        with atomic(out) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as text:
            text.writelines(run_jobs(jobs, workers, gpus))
