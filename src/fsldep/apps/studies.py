"""What `fsldep compare` and `fsldep change` share."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fsldep.analysis.options import Options
from fsldep.core.files import check_apart, check_new
from fsldep.corpus.formats.tables import table_format
from fsldep.report.study import cell, for_reading, write_csv
from fsldep.space.formats.load import list_inputs
from fsldep.uses.files import read_words

_ROWS, _WORDS = 50, 5  # that are printed
_WIDTH = 100  # of the table, which a narrower terminal would make unreadable


def words_of(arguments: Namespace) -> list[str] | None:
    """One argument may be a file of words. For `compare` it must look like a path, so that a word
    is not taken for a file that happens to have its name."""
    if not (given := arguments.words):
        return None
    path = Path(given[0]).expanduser()
    named = path.suffix.lower() == ".txt" or table_format(path) or given[0] == "-"
    exists = path.is_file() and (arguments.command == "change" or path.name != given[0])
    if len(given) == 1 and (named or exists):
        check_apart([arguments.out, arguments.report], [path])
        return read_words(path)
    return [word.strip() for each in given for word in each.split(",") if word.strip()]


def options_of(arguments: Namespace) -> dict[str, Any]:
    check_new(arguments.out, [".csv"], overwrite=arguments.overwrite)
    inputs = [arguments.table, arguments.matrix, *list_inputs(arguments.space, arguments.parser)]
    check_apart([arguments.out, arguments.report], inputs)
    given = {name: getattr(arguments, name) for name in Options.model_fields}
    return {name: value for name, value in given.items() if value is not None or name == "workers"}


def show(results: pd.DataFrame, arguments: Namespace) -> None:
    if arguments.out:
        write_csv(results, arguments.out)
    if arguments.json:
        for row in results.astype(object).where(results.notna(), None).to_dict("records"):
            print(json.dumps(row, ensure_ascii=False))
    else:
        _print(results)
    for path in filter(None, [arguments.out, arguments.report]):
        print(f"Wrote {path}", file=sys.stderr)


def _print_table(rows: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in rows.columns:
        is_word = heading == "word"
        table.add_column(
            heading, justify="left" if is_word else "right", overflow="fold", no_wrap=not is_word
        )
    for row in rows.itertuples(False):
        table.add_row(*(Text(cell(value)) for value in row))
    Console(width=max(_WIDTH, Console().width)).print(table)


def _print(results: pd.DataFrame) -> None:
    about, shown = results.attrs, for_reading(results).head(_ROWS)
    print(*map(cell, about["findings"][:_ROWS]), sep="\n")
    if "comparison" in shown:
        for comparison, rows in shown.groupby("comparison", sort=False):
            print(f"\n{cell(comparison)}")
            _print_table(rows.drop(columns="comparison"))
    else:
        print()
        _print_table(shown)
    if len(results) > _ROWS:
        print(f"These are the first {_ROWS} of {len(results):,} rows. --json and --out have all.")
    print("", *map(cell, about["design"]), sep="\n")

    groups = [group for group in about["groups"] if group["differs"]]
    first = [*dict.fromkeys(group["word"] for group in groups)][:_WORDS]
    for group in (each for each in groups if each["word"] in first):
        name = " ".join(filter(None, [group.get("column"), group["group"]]))
        lines = [f"{group['word']}, {name} ({group['uses']:,} uses)"]
        lines += [f"  {key}: {', '.join(group[key])}" for key in ("nearest", "separating")]
        print("", *map(cell, [*lines, f"  typical: {group['typical'][0]}"]), sep="\n")
