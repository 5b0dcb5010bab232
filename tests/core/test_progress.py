import logging

import pytest

from fsldep.core import progress
from fsldep.core.progress import Forecast


@pytest.mark.parametrize(
    ("seconds_for_all", "message"),
    [(50, None), (610, "about 10 minute(s). Go faster."), (36_000, "about 10.0 hours. Go faster.")],
)
def test_long_work_is_forecast_once_without_its_start(
    monkeypatch, caplog, seconds_for_all, message
):
    caplog.set_level(logging.INFO)
    forecast = Forecast("Parsing", "Go faster.")
    for second in range(50):
        monkeypatch.setattr(progress.time, "perf_counter", lambda now=1000 + second: now)
        forecast.update(second / seconds_for_all)
    assert caplog.messages == ([f"Parsing will take {message}"] if message else [])


def test_parts_are_passed_on_and_forecast_once_each_is_done(monkeypatch):
    events = []
    monkeypatch.setattr(Forecast, "update", lambda _, share: events.append(share))
    for part in progress.track_parts("ab", "Parsing", 2):
        events.append(part)
    assert events == ["a", 0.5, "b", 1]
