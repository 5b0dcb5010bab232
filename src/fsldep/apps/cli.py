"""The `fsldep` command."""

import argparse
import importlib
import sys

_COMMANDS = {
    "train": "train a background space, score it and save it",
    "evaluate": "score few-shot methods on a saved space",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="fsldep",
        description="Few-shot word vectors from dependency parses.",
        epilog="example: fsldep train model=depmatrix data=files data.path=corpus/ out=runs/first",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]  # Hydra reads the rest
    importlib.import_module(f"fsldep.apps.{command}").main()
