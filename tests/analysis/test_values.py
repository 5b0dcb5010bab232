"""What a table's cells mean, as people write them: missing values, labels, numbers and dates."""

import csv
import random
import unicodedata
from functools import partial

import numpy as np
import pandas as pd
import pytest
from conftest import space_of, write

import fsldep
from fsldep import FsldepError
from fsldep.analysis import embedding

WORDS = ["red", "green", "blue", "black", "na", "tax", "taxes", "taxing"]
# With a matrix and given tokens nothing is parsed, so each study takes some milliseconds.
QUICK = {"matrix": np.eye(4), "tokenised": True, "permutations": 99}
ROWS = 24


@pytest.fixture(scope="module")
def space():
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 4))
    return fsldep.Space.of(space_of(dict(zip(WORDS, vectors, strict=True))))


def table(rows=ROWS, **columns):
    """Random texts about a wug. Each column repeats its values."""
    rng = random.Random(0)
    texts = [" ".join(["wug", *rng.choices(WORDS[:4], k=3)]) for _ in range(rows)]
    cells = {name: [each[at % len(each)] for at in range(rows)] for name, each in columns.items()}
    return pd.DataFrame({"text": texts} | cells)


@pytest.fixture
def compare(space):
    def compare(source, formula="x", words="wug", **options):
        return space.compare(source, words, formula=formula, **QUICK | {"controls": 0} | options)

    return compare


@pytest.fixture
def saved(tmp_path):
    def save(frame, separator=","):
        return write(tmp_path / "t.csv", frame.to_csv(sep=separator, index=False))

    return save


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


@pytest.mark.parametrize("mark", ["NA", "N/A", "nan", "NULL", "#N/A"])
def test_a_missing_answer_is_no_answer(compare, saved, mark):
    clean = table(x=["a", "b"])
    gaps = pd.concat([clean, pd.DataFrame({"text": [mark] * 12, "x": "a"})])
    assert_same(compare(saved(gaps), words=None), compare(clean, words=None))


@pytest.mark.parametrize("column", ["x", "who"])
def test_a_missing_label_is_no_group_and_no_cluster(compare, saved, caplog, column):
    clean = table(x=["a", "b"], who=range(12))
    gaps = pd.concat([clean, clean[:6].assign(**{column: "NA"})])
    assert_same(compare(saved(gaps), cluster="who"), compare(clean, cluster="who"))
    assert f"6 in {column!r}, where 'NA' counts as empty" in caplog.text


def test_none_is_an_answer_and_a_declared_na_is_a_category(compare):
    assert compare(table(x=["None", "Some"])).term[0] == "x[T.Some]"
    assert compare(table(x=["EU", "NA"]).astype({"x": "category"})).term[0] == "x[T.NA]"


@pytest.mark.parametrize(
    ("written", "separator", "meant"),
    [
        (["1,200.50", "950", "25,000"], ",", [1200.5, 950, 25000]),
        (["1,234", "950", "25,678"], ",", [1234, 950, 25678]),
        (["10%", "2.5 %", "40%"], ",", [10, 2.5, 40]),
        (["$10", "-$3", "($1,000)"], ",", [10, -3, -1000]),
        (["\u22121", "2", "+7"], "\t", [-1, 2, 7]),
        (["950", "1.200", "25.000"], ";", [950, 1200, 25000]),
        (["1.200,50 \u20ac", "3,5 \u20ac", "7 \u20ac"], ";", [1200.5, 3.5, 7]),
        (["1\u202f200", "1'000'000", "5"], ";", [1200, 1e6, 5]),
        (["1,234", "2,5", "1e3"], ";", [1.234, 2.5, 1000]),
        (["0", "1.250", "2.125"], ",", [0, 1.25, 2.125]),
        (["1200.5", "1999.12", "2500.1"], ",", [1200.5, 1999.12, 2500.1]),
        (["\uff11\uff0e\uff15", "2", "7"], ",", [1.5, 2, 7]),
        (["18", "-99", "45", "999", "80"], ",", [18, None, 45, None, 80]),
        (["18", "99", "45", "-3"], ",", [18, 99.00000001, 45, -3]),
        ([" $ -  ", "$4", "$9"], ",", [0, 4, 9]),
        (["1", "-", "3", "n.a."], ",", [1, None, 3, None]),
    ],
)
def test_numbers_are_read_as_they_are_meant(compare, saved, written, separator, meant):
    assert_same(compare(saved(table(x=written), separator)), compare(table(x=meant)))


def test_codes_among_labels(compare, saved):
    assert_same(compare(table(x=["D", "R", "-99"])), compare(table(x=["D", "R", None])))
    ticked = saved(table(x=["1", "1,2", "2"]))
    assert compare(ticked).term.tolist() == ["x[T.1,2]", "x[T.2]"]
    assert_same(compare(ticked, decimal="comma"), compare(table(x=[1, 1.2, 2])))


@pytest.mark.parametrize("name", ["merged.xlsx", "grouped.csv", "columns.json", "r.txt"])
def test_what_pandas_and_r_write_by_default(compare, tmp_path, name):
    clean = table(who=sorted("abcdefgh" * 3), x=sorted("DR" * 12), n=range(ROWS))
    groups = pd.MultiIndex.from_arrays([["what", "who", "who", "who"], clean.columns])
    save = {
        "merged.xlsx": clean.set_index(["x", "who", "n"]).to_excel,
        "grouped.csv": clean.set_axis(groups, axis=1).to_csv,
        "columns.json": clean.to_json,
        "r.txt": partial(clean.to_csv, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    }
    save[name](tmp_path / name)
    assert_same(compare(tmp_path / name), compare(clean))


def test_an_ambiguous_number_is_refused_until_something_decides_it(compare, saved):
    written, as_thousands = ["950", "1.234", "25.678"], compare(table(x=[950, 1234, 25678]))
    with pytest.raises(FsldepError, match=r"'1\.234' could .* --decimal comma"):
        compare(saved(table(x=written), ";"))
    assert_same(compare(saved(table(x=written), ";"), decimal="comma"), as_thousands)
    assert_same(compare(saved(table(x=written, y=["0,5"]), ";")), as_thousands)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["$1", "\u20ac2", "$3"], "in one unit"),
        (["10%", "0.2", "30%"], "in one unit"),
        (["1,5", "2.5", "3"], "one decimal sign"),
        (["13/1/2020", "1/13/2020", "1/1/2020"], "differ in their order"),
        (["1/2/2020", "3/4/2020", "5/6/2021"], "--dates dmy"),
    ],
)
def test_values_that_contradict_each_other_are_refused(compare, written, message):
    with pytest.raises(FsldepError, match=message):
        compare(table(x=written))


DAYS = pd.to_datetime(["2019-11-05", "2020-01-20", "2020-03-01", "2021-07-02"])


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%B %d, %Y", "%d-%b-%y", "%Y%m%d", "%FT%TZ"],
)
def test_dates_are_a_number_of_years(compare, saved, spelling):
    years = DAYS.year + (DAYS.day_of_year - 1) / (365 + DAYS.is_leap_year)
    assert_same(compare(saved(table(x=DAYS.strftime(spelling)))), compare(table(x=years)))


def test_dates_may_be_groups_and_their_order_may_be_given(compare):
    assert compare(table(x=DAYS), "C(x)").term[0] == "C(x)[T.2020-01-20]"
    found = compare(table(x=["1/2/2020", "3/4/2020", "5/6/2021"]), dates="mdy")
    assert_same(found, compare(table(x=["2020-01-02", "2020-03-04", "2021-05-06"])))


SPELLINGS = [
    ("D", "d"),
    ("Québec", unicodedata.normalize("NFD", "Québec")),
    ("Don't know", "Don\u2019t know"),
    ("New York", "New  York\xa0"),
    ("18-24", "18\u201324"),
]


@pytest.mark.parametrize(("usual", "other"), SPELLINGS)
def test_two_spellings_are_one_label(compare, usual, other):
    clean = table(x=[usual, "Z"], who=[f"{usual} {at}" for at in range(12)])
    mixed = clean.copy()
    mixed.loc[0, ["x", "who"]] = other, f"{other} 0"
    assert_same(compare(mixed, cluster="who"), compare(clean, cluster="who"))
    texts = clean.assign(text=usual + " " + clean.text)
    assert len(compare(texts, words=[usual, other], tokenised=False)) == 1


def list_periods(space, source, **options):
    return space.change(source, "wug", by="x", **QUICK | options).attrs["periods"]


@pytest.mark.parametrize(
    "order",
    [
        ["January", "February", "April"],
        ["Q3 2019", "Q1 2020", "Q2 2020"],
        ["Q3 '19", "Q1 '20", "Q2 '20"],
        ["11/1/2019", "1/1/2020"],
        ["2020.1", "2020.2", "2020.10"],
        ["1.1", "1.2", "1.10"],
        ["Nov-19", "Jan-20", "Feb-20"],
        ["Fall 2019", "Spring 2020", "Fall 2020"],
        ["3Q19", "1Q20"],
        ["2019-W52", "2020-W01"],
        [f"{year}-{(year + 1) % 100:02}" for year in range(2009, 2013)],
        ["9th century", "10th century"],
        ["1890s", "1900-1949", "since 1950"],
    ],
)
def test_periods_come_in_the_order_of_time(space, saved, order):
    assert list_periods(space, saved(table(x=order[::-1]))) == order


@pytest.mark.parametrize(
    "order",
    [
        ["before", "during", "after"],
        ["90s", "00s", "10s"],
        ["T-3", "T-2", "T-1"],
        ["1500 BC", "1400 BC"],
        ["November", "December", "January"],
    ],
)
def test_other_periods_come_as_they_appear(space, order):
    assert list_periods(space, table(x=order)) == order


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["NA"], {}, "has 0 value"),
        (["1/2/2020", "1/3/2020"], {"bin": "day"}, "--dates dmy"),
        (["20-01-15", "21-02-14", "22-03-13"], {}, "--dates ymd"),
    ],
)
def test_periods_that_are_open_are_refused(space, values, options, message):
    with pytest.raises(FsldepError, match=message):
        list_periods(space, table(x=values), **options)


def test_a_spreadsheets_day_numbers_are_dates_under_that_heading(compare):
    days = (DAYS - pd.Timestamp("1899-12-30")).days
    assert_same(compare(table(date=days), "date"), compare(table(date=DAYS), "date"))


def test_periods_may_be_declared_in_order(space, tmp_path):
    order = ["before", "during", "after"]
    declared = table(x=order[::-1]).astype({"x": pd.CategoricalDtype(order, ordered=True)})
    declared.to_parquet(tmp_path / "t.parquet")
    assert list_periods(space, declared) == list_periods(space, tmp_path / "t.parquet") == order


def test_dates_and_numbers_go_in_bins(space, caplog):
    years = table(171, x=range(1961, 2018))
    assert list_periods(space, years)[:2] == ["1960 to 1964", "1965 to 1969"]
    assert "as by --bin 5" in caplog.text
    binned = space.change(years, "wug", by="x", bin="decade", **QUICK)
    by_hand = space.change(years.assign(y=years.x // 10), "wug", by="y", **QUICK)
    assert_same(binned, by_hand)
    assert binned.attrs["design"][0].startswith("The periods are, in order: 1960 to 1969; 1970")
    assert binned.clusters[0] == 57  # the texts of one year are not independent
    days = table(x=DAYS)
    assert list_periods(space, days, bin="quarter", cluster=False) == [
        "2019 Q4",
        "2020 Q1",
        "2021 Q3",
    ]
    assert list_periods(space, days, bin=1, cluster=False) == ["2019", "2020", "2021"]
    with pytest.raises(FsldepError, match="bin is 'month'"):
        list_periods(space, years, bin="month")


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("center(x)", ["center(x)"]),
        ("scale(x) + g", ["scale(x)", "g[T.b]"]),
        ("poly(x, 2)", ["poly(x, 2)[1]", "poly(x, 2)[2]"]),
        ("bs(x, df=4)", [f"bs(x, df=4)[{at}]" for at in range(1, 5)]),
        ("np.log(x) + I(x^2)", ["np.log(x)", "I(x ** 2)"]),
        ("party.id + x", ["party.id[T.b]", "x"]),
        ("`party.id` + `scale`", ["party.id[T.b]", "scale"]),
        ("C(C) + scale(scale)", ["C(C)[T.1]", "scale(scale)"]),
        ("Q('party.id') + sqrt(x)", ["party.id[T.b]", "sqrt(x)"]),
        ("relevel(factor(g), ref='b')", ["relevel(factor(g), ref='b')[T.a]"]),
        ("factor(g)", ["factor(g)[T.b]"]),
        ("~ as.factor(C)", ["factor(C)[T.1]"]),
        ("C(g, contr.treatment(base='b'))", ["C(g, contr.treatment(base='b'))[T.a]"]),
    ],
)
def test_formulas_as_python_and_r_users_write_them(compare, formula, terms):
    numbers = np.random.default_rng(0).uniform(1, 9, 48)
    columns = {"x": numbers, "scale": numbers, "g": "ab", "party.id": "ab", "C": [0, 1]}
    found = compare(table(48, **columns), formula, controls=3)
    assert found.term.tolist() == terms
    assert found.p_controls.notna().all()


def test_a_name_with_a_space_is_told_to_take_backticks(compare):
    frame = table(**{"my party": "ab", "x": range(5)})
    with pytest.raises(FsldepError, match="write `my party` with"):
        compare(frame, "my party + x")
    assert len(compare(frame, "`my party` + x")) == 2


def test_a_wildcard_finds_every_form(compare):
    clean = table(x="ab")
    forms = ["immigrant", "Immigration", "immigrants"] * (ROWS // 3)
    varied = clean.assign(
        text=[t.replace("wug", f) for t, f in zip(clean.text, forms, strict=True)]
    )
    for pattern in ["immigr*", "*migra*"]:
        found = compare(varied, words=pattern)
        assert_same(found, compare(clean).assign(word=pattern))
    hyphenated = varied.assign(text="anti-" + varied.text)
    assert compare(hyphenated, words="anti-immigr*", tokenised=False).uses[0] == ROWS


def test_the_other_forms_of_a_wildcard_are_no_context(space):
    one = table(x="a").assign(text=lambda t: t.text.str.replace("wug", "tax tax"))
    both = pd.concat([one, one.assign(x="b", text=one.text.str.replace("tax", "taxing"))])
    found = space.compare(both, "tax*", formula="x", method="additive", controls=0)
    assert (found.uses[0], found.effect[0]) == (4 * ROWS, pytest.approx(0, abs=1e-10))


@pytest.mark.parametrize("formula", ["C(y)", "C(y + 1)", "a * b * c"])
def test_too_many_coefficients_are_refused_before_any_work(compare, monkeypatch, formula):
    monkeypatch.delattr(embedding.MatrixEmbedder, "__call__")
    rng = np.random.default_rng(0)
    levels = {name: [f"{name}{at}" for at in rng.integers(50, size=2000)] for name in "abc"}
    with pytest.raises(FsldepError, match="the limit is 64"):
        compare(table(2000, y=range(2000), **levels), formula)
