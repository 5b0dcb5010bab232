"""Write the tables of docs/results.md: Preda and Emerson's Table 1 beside ours.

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

ROOT = Path(__file__).resolve().parents[1]

COLUMNS = {
    "dn/mrr": "DN MRR",
    "dn/median_rank": "DN median",
    **{f"chimera/l{n}": f"Chimera {n}" for n in (2, 4, 6)},
    **{f"crw/{n}": f"CRW {n}" for n in (1, 2, 4, 8, 16)},
}
# Preda and Emerson 2022, Table 1. Its column "L3" is the four-sentence trial.
PAPER = {
    ("skipgram", "additive"): ".010 5312 .12 .19 .20 .11 .12 .13 .15 .15",
    ("skipgram", "dep_additive"): ".021 4007 .13 .20 .21 .12 .13 .14 .15 .16",
    ("depskipgram", "additive"): ".023 4671 .14 .21 .21 .11 .14 .15 .16 .17",
    ("depskipgram", "dep_additive"): ".027 3785 .16 .21 .23 .12 .15 .16 .17 .18",
    ("depmatrix", "additive"): ".017 3367 .13 .23 .25 .15 .17 .20 .22 .22",
    ("depmatrix", "dep_additive"): ".034 3140 .14 .26 .29 .18 .20 .22 .24 .25",
    ("depmatrix", "dm_additive"): ".019 3163 .15 .24 .31 .16 .20 .20 .21 .22",
}

Scores = dict[str, float]


def run(script: str, *overrides: str) -> None:
    if code := subprocess.run([sys.executable, str(ROOT / script), *overrides]).returncode:
        sys.exit(code)


def scores_of(space: Path, *overrides: str) -> Scores:
    with tempfile.TemporaryDirectory() as out:
        run("evaluate.py", f"space='{space}'", f"out='{out}'", "evaluation.dev=false", *overrides)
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
            rows.append(["", "", source, *(cell(scores, f"{method}/{key}") for key in COLUMNS)])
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
            table(["Background", "Method", "Source", *COLUMNS.values()], rows),
            table(["Background", *headings], spaces),
            f"The {first['vocabulary_size']:,} words cover {', '.join(covered)}.",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("runs", type=Path)
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "results.md")
    arguments = parser.parse_args()

    tuned, printed = {}, {}
    for model in dict.fromkeys(model for model, _ in PAPER):
        folder = arguments.runs / model
        if not (folder / "space").exists():
            run("train.py", f"model={model}", "data=wiki38m", f"out='{folder}'")
        tuned[model], printed[model] = scores_of(folder), scores_of(folder, "experiment=paper")

    before, _, after = arguments.page.read_text(encoding="utf-8").split("<!-- tables -->")
    parts = [before, f"\n\n{tables(tuned, printed)}\n\n", after]
    arguments.page.write_text("<!-- tables -->".join(parts), encoding="utf-8")
    print(f"Wrote the tables into {arguments.page}")


if __name__ == "__main__":
    main()
