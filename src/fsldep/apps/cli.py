"""The `fsldep` command. It imports a command's module only once the arguments are read."""

import argparse
import importlib
import io
import logging
import os
import sys
from pathlib import Path
from typing import Any

from fsldep.apps.examples import EXAMPLES
from fsldep.errors import FsldepError

_HYDRA_APPS = {
    "prepare": "parse a corpus into the cache, and print its statistics",
    "train": "train a background space, score it and save it",
    "evaluate": "score few-shot methods on a saved space, fitting those that it lacks",
    "train-parser": "train a fast tagger and parser on a treebank",
    "distil": "train that parser on spaCy's parses of a corpus's first tokens",
}


def _path(text: str) -> Path:
    """A shell leaves ~ as it is after --out= or within quotes."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _help(name: str) -> dict[str, Any]:
    epilog = f"examples:{EXAMPLES[name]}"
    return {"epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter}


def _command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=summary, **_help(name))
    if name not in ("report", "parse", "doctor"):
        command.add_argument("space", help="a saved space, a vector file, or spacy:MODEL")
        group = command.add_argument_group("opening the space")
        group.add_argument("--limit", type=int, help="read only a vector file's first rows")
        group.add_argument(
            "--parser", help="a spaCy model or a trained parser; default: the space's"
        )
        group.add_argument(
            "--allow-pickle", action="store_true", help="trust a file that gensim saved"
        )
    if name in ("infer", "harvest"):
        command.add_argument("--method", help="a name or MODULE.CLASS; default: the space's best")
        command.add_argument("--json", action="store_true", help="one object for each word")
        command.add_argument("--inflections", action="store_true", help="match other forms too")
        command.add_argument(
            "--map", type=_path, metavar="FILE", help="draw the words as .svg, .png or .html"
        )
        command.add_argument(
            "--overwrite", action="store_true", help="replace a picture that exists"
        )
    return command


def _reading(add: Any) -> None:
    add("--encoding", default="utf-8", help="of the input; default: utf-8")
    add("--format", default="auto", help="of the input; default: by each file's suffix")
    add("--column", default="text", metavar="NAME", help="of a table; default: text")


def _studies(commands: Any) -> None:
    compare = _command(commands, "compare", "test whether groups use a word differently")
    compare.add_argument("--formula", required=True, help='the covariates, as in "party + gender"')
    compare.add_argument(
        "--controls", type=int, default=60, metavar="N", help="ordinary words; default: 60"
    )
    change = _command(commands, "change", "rank words by their change between periods")
    add = change.add_argument
    add("--by", required=True, metavar="COLUMN", help="of periods, or of corpora")
    add("--min-count", type=int, default=50, metavar="N", help="without --words; default: 50")
    add(
        "--max-uses", type=int, default=200, metavar="N", help="of a word in a period; default: 200"
    )
    for command in (compare, change):
        add = command.add_argument
        add("table", type=_path, help="CSV, TSV, Excel, Parquet or JSON Lines")
        add(
            "--words",
            nargs="+",
            action="extend",
            metavar="WORD",
            help="words or phrases, or a file of them",
        )
        add("--text", metavar="COLUMN", help="default: text")
        clusters = command.add_mutually_exclusive_group()
        clusters.add_argument(
            "--cluster",
            metavar="COLUMN",
            help="whose uses go together, such as the speaker; default: found in the table",
        )
        clusters.add_argument(
            "--no-cluster",
            action="store_const",
            const=False,
            dest="cluster",
            help="count every use as independent, as conText does",
        )
        add("--method", help="for each use's vector; default: see docs/comparing.md")
        add(
            "--matrix",
            type=_path,
            metavar="FILE",
            help="an a la carte matrix, in place of a method",
        )
        add("--window", type=int, metavar="N", help="words on each side; default with --matrix: 6")
        add("--tokenised", action="store_true", help="spaces separate the tokens already")
        add("--inflections", action="store_true", help="match the words' other forms too")
        add("--permutations", type=int, metavar="N", help="default: 1000")
        add("--seed", type=int, metavar="N", help="default: 0")
        add("--encoding", help="of the table; default: utf-8")
        add(
            "--workers",
            type=int,
            metavar="N",
            help="processes that parse; default: one for each core",
        )
        add("--json", action="store_true", help="one object for each row of the results")
        add("--report", type=_path, metavar="FILE", help="write a page, as .html")
        add("--out", type=_path, metavar="FILE", help="write the results, as .csv")
        add("--overwrite", action="store_true", help="replace those files if they exist")


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="fsldep",
        description="Few-shot word vectors from dependency parses.",
        **_help(""),
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _HYDRA_APPS.items():
        command = commands.add_parser(name, help=summary, description=summary, **_help(name))
        command.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra's overrides")
        command.add_argument("-m", "--multirun", action="store_true", help="sweep over KEY=A,B")
        command.add_argument("--config-dir", metavar="FOLDER", help="your own configs and classes")
        command.add_argument("--cfg", choices=["job"], help="print every setting, and stop")

    add = _command(commands, "infer", "infer a word's vector from a few sentences").add_argument
    add("word", nargs="?", help="a word or a phrase")
    add("sentences", nargs="*", help="each with the word, or with ___ in its place")
    add("--conllu", type=_path, metavar="FILE", help="parsed sentences for the word")
    add("--input", type=_path, metavar="FILE", help="a table of words and sentences; - is stdin")
    add("--neighbours", type=int, default=10, metavar="N", help="default: 10")
    add("--explain", action="store_true", help="draw the parse with each word's contribution")
    add("--picture", type=_path, metavar="FILE", help="save that drawing as .html or .svg")
    add("--raw", action="store_true", help="keep the sentences' own words among the neighbours")

    add = _command(commands, "harvest", "add a corpus's new words to a space").add_argument
    add("corpus", type=_path, help="a file or a folder: text, tables, CoNLL-U or a wiki dump")
    add("--out", type=_path, required=True, help="a new folder for the extended space")
    add("--words", type=_path, metavar="FILE", help="one on each line; default: all unknown words")
    add("--min-count", type=int, default=5, metavar="N", help="for unknown words; default: 5")
    add("--max-sentences", type=int, default=32, metavar="N", help="for each word; default: 32")
    add("--phrases", action="store_true", help="also find phrases, such as 'bone marrow'")
    add("--min-confidence", type=float, default=0, metavar="P", help="from 0 to 1; default: 0")
    add("--replace", action="store_true", help="give known words among --words their new vectors")
    _reading(add)
    add("--workers", type=int, metavar="N", help="processes that parse; default: one for each core")

    add = _command(
        commands, "fit", "fit a method on a corpus; it is the default if it gains"
    ).add_argument
    add("corpus", type=_path, help="a file or a folder; a million tokens will do")
    add("--out", type=_path, required=True, help="a new folder for the space with its fit")
    add("--method", default="dep_alacarte", help="a learned one; default: dep_alacarte")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    _reading(add)

    _studies(commands)

    add = _command(commands, "export", "write a space's vectors for another tool").add_argument
    add(
        "out", type=_path, help=".txt or .vec (word2vec text), .bin (word2vec binary), .kv (gensim)"
    )
    add("--format", choices=["text", "binary", "gensim", "spacy"], help="default: by the suffix")
    add(
        "--pipeline", help="the spaCy pipeline to extend; default: the vectors' own, or a blank one"
    )
    add("--overwrite", action="store_true", help="replace the file if it exists")

    add = _command(commands, "parse", "tag and parse a corpus, and write CoNLL-U").add_argument
    add("parser", help="a folder from train-parser or distil")
    add("input", type=_path, help="a file or a folder; CoNLL-U keeps its tokens; - is stdin")
    add("--out", type=_path, metavar="FILE", help="default: standard output")
    add("--overwrite", action="store_true", help="replace the file if it exists")
    add("--keep-tags", action="store_true", help="parse with the tags that the CoNLL-U has")
    _reading(add)
    add("--workers", type=int, metavar="N", help="processes; default: one for each core or GPU")
    add("--gpus", type=int, default=0, metavar="N", help="parse on so many GPUs")

    add = _command(commands, "report", "compare runs in tables and plots").add_argument
    add("runs", nargs="+", type=_path, help="folders, searched at any depth")
    add("--out", type=_path, help="default: report/ in the first of them")
    add("--dev", action="store_true", help="use the development splits")
    add("--wandb", metavar="PROJECT", help="send it to W&B as well")

    add = _command(commands, "doctor", "describe this machine, and say what to mend").add_argument
    add("--benchmark", action="store_true", help="check and time the GPU, in a few minutes")
    add("--out", type=_path, metavar="FILE", help="for that; default: gpu_check.json")
    add("--overwrite", action="store_true", help="replace the file if it exists")
    add("--store", type=_path, help="a prepared corpus for it; default: 40M made-up tokens")
    add("--interpret", action="store_true", help="rehearse it on the CPU, at a tiny size")
    return parser, commands.choices


def _arguments() -> argparse.Namespace:
    parser, commands = _parsers()
    if command := commands.get("".join(sys.argv[1:2])):
        # So that options may stand among the sentences, which argparse's subcommands forbid.
        parse = command.parse_args if "--" in sys.argv else command.parse_intermixed_args
        arguments = parse(sys.argv[2:], argparse.Namespace(command=sys.argv[1]))
    else:
        arguments = parser.parse_args()
    arguments.loading = {k: vars(arguments).get(k) for k in ("limit", "parser", "allow_pickle")}
    return arguments


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in _HYDRA_APPS and sys.argv[2:] not in (["-h"], ["--help"]):
        name = sys.argv.pop(1).replace("-", "_")
        importlib.import_module(f"fsldep.apps.{name}").main()  # Hydra reads the rest
        return
    arguments = _arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's own encoding may lack the user's words
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fsldep").setLevel(logging.INFO)
    try:
        importlib.import_module(f"fsldep.apps.{arguments.command}").main(arguments)
    except BrokenPipeError:  # as after `| head`
        os._exit(1)
    except (FsldepError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
