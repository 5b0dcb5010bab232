"""The benchmarks that a config chooses, and the settings that a run's record has."""

from conftest import config

from fsldep.evaluation.record import describe_training
from fsldep.runtime.config import read_settings, to_plain
from fsldep.runtime.scoring import describe_scoring, list_standard_benchmarks
from fsldep.runtime.settings import ScoringSettings


def test_the_standard_benchmarks_are_those_in_conf():
    usual = config("evaluation.crw_draws=3", name="evaluate")
    settings = read_settings(usual, ScoringSettings, "evaluation")
    assert list_standard_benchmarks(settings) == to_plain(usual.benchmark)


def test_a_record_names_only_the_benchmarks_that_are_not_standard():
    chosen = config("benchmark=[dn,crw,pairs]", "benchmark.crw.draws=1", name="evaluate")
    assert describe_scoring(chosen)["benchmark"].keys() == {"crw", "pairs"}


def test_a_record_has_the_changed_settings_that_can_change_a_score():
    def describe(*overrides):
        return describe_training(to_plain(config("out=out", *overrides)))

    usual = describe()
    assert usual["data"].keys() == {"builtin", "path", "lowercase", "min_count", "min_words"}
    assert usual["trainer"].keys() == {"max_epochs", "max_steps", "devices"}
    assert describe("seed=1", "data.workers=3", "trainer=cpu") == usual
    assert describe("data.max_tokens=9")["data"] == usual["data"] | {"max_tokens": 9}
