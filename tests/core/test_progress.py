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
