"""Write the tables of docs/paper.md: Preda and Emerson's Table 1 beside ours.

    python scripts/paper_table.py RUNS

It trains each model on wiki38m into RUNS/MODEL, unless that run is there already, and scores the
space with the tuned and with the printed few-shot constants.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fsldep.report.runs import PAPER, PAPER_COLUMNS

AS_WRITTEN = (
    "evaluation.disguise=false"  # so that the parser sees each target, as docs/paper.md says
)

ROOT = Path(__file__).resolve().parents[1]

Scores = dict[str, float]


def run(script: str, *overrides: str) -> None:
    if code := subprocess.run([sys.executable, str(ROOT / script), *overrides]).returncode:
        sys.exit(code)


def scores_of(space: Path, *overrides: str) -> Scores:
    with tempfile.TemporaryDirectory() as out:
        run(
            "evaluate.py",
            f"space='{space}'",
            f"out='{out}'",
            "evaluation.dev=false",
            AS_WRITTEN,
            *overrides,
        )
        return json.loads((Path(out) / "metrics.json").read_text(encoding="utf-8"))


def cell(scores: Scores, key: str) -> str:
    if key not in scores:
        return ""
    digits = 0 if key.endswith("rank") else 3 if "mrr" in key or "similarity" in key else 2
    return re.sub(r"^(-?)0\.", r"\1.", f"{scores[key]:.{digits}f}")


def table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def tables(tuned: dict[str, Scores], printed: dict[str, Scores]) -> str:
    rows = []
    for (model, method), published in PAPER.items():
        rows.append([f"`{model}`", f"`{method}`", "paper", *published.split()])
        for source, scores in [("printed", printed[model]), ("**tuned**", tuned[model])]:
            rows.append(
                ["", "", source, *(cell(scores, f"{method}/{key}") for key in PAPER_COLUMNS)]
            )
    keys = ["similarity/simlex", "similarity/men"]
    keys += [f"{method}/heldout/4/mrr" for method in ("dep_additive", "dm_additive")]
    spaces = [
        [f"`{model}`", *(cell(scores, key) for key in keys)] for model, scores in tuned.items()
    ]
    headings = ["SimLex-999", "MEN", "heldout 4, `dep_additive`", "heldout 4, `dm_additive`"]
    first = tuned["skipgram"]
    names = {"dn": "DN's words", "chimera/l6": "Chimera's probes", "crw": "CRW's pairs"}
    names |= {"similarity/simlex": "SimLex-999", "similarity/men": "MEN"}
    covered = [f"{first.get(f'coverage/{key}', 0):.0%} of {name}" for key, name in names.items()]
    return "\n\n".join(
        [
            table(["Background", "Method", "Source", *PAPER_COLUMNS.values()], rows),
            table(["Background", *headings], spaces),
            f"The {first['vocabulary_size']:,} words cover {', '.join(covered)}.",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("runs", type=Path)
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "paper.md")
    arguments = parser.parse_args()

    tuned, printed = {}, {}
    for model in dict.fromkeys(model for model, _ in PAPER):
        folder = arguments.runs / model
        if not (folder / "space").exists():
            run("train.py", f"model={model}", "data=wiki38m", AS_WRITTEN, f"out='{folder}'")
        tuned[model], printed[model] = scores_of(folder), scores_of(folder, "experiment=paper")

    before, _, after = arguments.page.read_text(encoding="utf-8").split("<!-- tables -->")
    parts = [before, f"\n\n{tables(tuned, printed)}\n\n", after]
    arguments.page.write_text("<!-- tables -->".join(parts), encoding="utf-8")
    print(f"Wrote the tables into {arguments.page}")


if __name__ == "__main__":
    main()
