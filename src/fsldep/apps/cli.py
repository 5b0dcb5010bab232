"""The `fsldep` command: find the subcommand, run it, and turn bad input into one line."""

import inspect
import io
import logging
import os
import re
import sys
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fsldep.apps.arguments import Command
from fsldep.apps.commands import export, fit, harvest, infer, parse
from fsldep.apps.reports import dashboard, doctor, report
from fsldep.apps.studies import change, compare
from fsldep.errors import FsldepError, escape_controls

COMMANDS: list[Command] = [
    infer,
    harvest,
    fit,
    compare,
    change,
    export,
    parse,
    report,
    dashboard,
    doctor,
]

_OPTION = re.compile(r"--?[A-Za-z][\w-]*(=|$)")  # the name of one, as in --json or --out=FILE

# In a help text, \b keeps the lines of the paragraph that follows as they are.
_HELP = """Few-shot word vectors from dependency parses.

\b
examples:
  fsldep infer spacy:en_core_web_md wug "The wug pecked at seeds and flew to its nest."
  fsldep train model=depmatrix data=files data.path=corpus/ out=runs/first
  fsldep evaluate space=runs/first fewshot=dep_alacarte
  fsldep export runs/first vectors.txt"""

# The commands whose arguments Hydra reads, with their help.
_HYDRA_COMMANDS = {
    "prepare": """Parse a corpus into the cache, and print its statistics.

\b
examples:
  fsldep prepare data=files data.path=corpus/
  fsldep prepare data=wikipedia data.max_tokens=1e8
  fsldep prepare data=wikipedia data.scheduler=tcp://HOST:8786""",
    "train": """Train a background space, score it and save it.

\b
examples:
  fsldep train model=depmatrix data=files data.path=corpus/ out=runs/first
  fsldep train experiment=best out=runs/best resume=true
  fsldep train -m model=skipgram,depskipgram,depmatrix,joint data=wiki38m logger=wandb""",
    "evaluate": """Score few-shot methods on a saved space, fitting those that it lacks.

\b
examples:
  fsldep evaluate space=runs/first fewshot=dep_alacarte
  fsldep evaluate space=glove.txt fewshot=alacarte data.path=corpus/""",
    "train-parser": """Train a fast tagger and parser on a treebank.

\b
examples:
  fsldep train-parser treebank.train=train.conllu treebank.dev=dev.conllu language=fr out=french""",
    "distil": """Train a fast parser on spaCy's parses of a corpus's first tokens.

\b
examples:
  fsldep distil data.path=corpus/ data.parser=de_core_news_md out=mine
  fsldep train data=files data.path=corpus/ data.parser=mine/parser""",
}


def _describe_hydra_arguments(
    overrides: Annotated[
        list[str] | None, Argument(metavar="KEY=VALUE", help="Hydra's overrides.")
    ] = None,
    multirun: Annotated[bool, Option("--multirun", "-m", help="Sweep over KEY=A,B.")] = False,
    config_dir: Annotated[
        str | None, Option(metavar="FOLDER", help="Your own configs and classes.")
    ] = None,
    cfg: Annotated[Literal["job"] | None, Option(help="Print every setting, and stop.")] = None,
) -> None:
    """Stand in for a Hydra command in `--help`, which would be slow if Hydra printed it."""


def _make_app() -> typer.Typer:
    """List the commands for Typer. Each one's options and help come from its function."""
    app = typer.Typer(
        help=_HELP,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    def add(name: str, command: Command, help: str) -> None:
        app.command(name, help=help, short_help=help.partition("\n")[0])(command)

    for name, help in _HYDRA_COMMANDS.items():
        add(name, _describe_hydra_arguments, help)
    for command in COMMANDS:
        add(command.__name__, command, inspect.getdoc(command) or "")
    return app


def _adapt_for_typer(arguments: list[str]) -> list[str]:
    """Rewrite two things that users type, and that Typer would not understand.

    - Typer gives an option one value at a time, so `--words a b` becomes `--words a --words b`.
    - It takes whatever begins with a dash for an option, so a sentence such as "- Is it a wug?"
      gets a space before it.
    """
    command = arguments[0] if arguments else ""
    adapted: list[str] = []
    last_option = ""
    for at, argument in enumerate(arguments):
        if argument == "--":
            return adapted + arguments[at:]
        if _OPTION.match(argument):
            last_option = argument
        elif command in ("compare", "change") and last_option == "--words":
            if adapted[-1] != "--words":
                adapted.append("--words")
        elif command == "infer" and argument.startswith("-") and " " in argument:
            argument = f" {argument}"
        adapted.append(argument)
    return adapted


class _PlainText(logging.Formatter):
    """Shows only a log record's message, in which a user's text cannot steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(super().format(record), keep="\n")


def main() -> None:
    """Run the command in `sys.argv`. It returns on success, and otherwise exits."""
    arguments = sys.argv[1:]
    if arguments and arguments[0] in _HYDRA_COMMANDS and arguments[1:] not in (["-h"], ["--help"]):
        from fsldep.apps.jobs import run_app  # which imports Hydra

        run_app(sys.argv.pop(1).replace("-", "_"))  # Hydra reads the rest of sys.argv
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's own encoding may lack the user's words
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainText())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("fsldep").setLevel(logging.INFO)
    group = typer.main.get_command(_make_app())
    try:
        with group.make_context("fsldep", _adapt_for_typer(arguments)) as context:
            group.invoke(context)
    except typer.Exit:  # after --help
        return
    except typer.TyperException as error:  # a mistyped command or option, whose status is 2
        print(f"error: {error.format_message().rstrip('.')}. See --help.", file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # as after `| head`
        os._exit(1)
    except (FsldepError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
