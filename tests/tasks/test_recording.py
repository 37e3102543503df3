"""Whatever an agent records is refused at once, or else is stored and reported."""

import math

import numpy as np
import pytest

import hardrl
from hardrl import InputError
from hardrl.tasks import recording

ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    "value",
    [10**400, -(10**5000), [1, {"deep": 10**5000}], {10**5000: 1}, np.array([10**400]), ENDLESS],
    ids=["large", "unprintable", "nested", "key", "array", "endless"],
)
def test_what_no_report_could_hold_is_refused_whole(value):
    task = hardrl.make_task("aggregate", 2)
    with pytest.raises(InputError, match="cannot record value_error"):
        task.record(fine=1, value_error=value)
    task.record(count=10**300, loss=math.inf)
    assert task.records == {"count": 10**300, "loss": math.inf}


def test_log_refuses_what_no_float_holds():
    with pytest.raises(InputError, match="loss is larger"):
        hardrl.make_task("aggregate", 2).log(loss=10**5000)


def test_the_limit_on_records_counts_the_latest_value_of_each_name(monkeypatch):
    monkeypatch.setattr(recording, "MOST_CHARACTERS", 100)
    task = hardrl.make_task("aggregate", 2)
    for _ in range(3):
        task.record(first="x" * 60)
    with pytest.raises(InputError, match="past the limit of 100"):
        task.record(second="x" * 60)
