"""Preda and Emerson 2022, Table 1. Its column "L3" is the four-sentence trial."""

COLUMNS = {
    "dn/mrr": "DN MRR",
    "dn/median_rank": "DN median",
    **{f"chimera/l{n}": f"Chimera {n}" for n in (2, 4, 6)},
    **{f"crw/{n}": f"CRW {n}" for n in (1, 2, 4, 8, 16)},
}
PAPER = {
    ("skipgram", "additive"): ".010 5312 .12 .19 .20 .11 .12 .13 .15 .15",
    ("skipgram", "dep_additive"): ".021 4007 .13 .20 .21 .12 .13 .14 .15 .16",
    ("depskipgram", "additive"): ".023 4671 .14 .21 .21 .11 .14 .15 .16 .17",
    ("depskipgram", "dep_additive"): ".027 3785 .16 .21 .23 .12 .15 .16 .17 .18",
    ("depmatrix", "additive"): ".017 3367 .13 .23 .25 .15 .17 .20 .22 .22",
    ("depmatrix", "dep_additive"): ".034 3140 .14 .26 .29 .18 .20 .22 .24 .25",
    ("depmatrix", "dm_additive"): ".019 3163 .15 .24 .31 .16 .20 .20 .21 .22",
}


def papers_best() -> dict[str, float]:
    """The best of each column."""
    columns = zip(*(map(float, row.split()) for row in PAPER.values()), strict=True)
    return {
        key: min(column) if key.endswith("rank") else max(column)
        for key, column in zip(COLUMNS, columns, strict=True)
    }
