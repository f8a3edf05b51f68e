"""Recordings of real libraries, against the planted fault and the loop's own clock."""

import statistics

import pytest

from lab.libraries.__main__ import MEDIAN_STEP_ERROR
from lab.libraries.cases import CASES
from lab.libraries.judge import judge
from lab.record import LIBRARIES


@pytest.mark.parametrize("case", CASES)
def test_it_is_one_job_with_the_right_time_and_cause(case):
    result = judge(LIBRARIES / f"{case}.wsr")
    assert not result.problems, result.describe()


def test_most_steps_are_known_and_close_to_the_clock():
    errors = [judge(LIBRARIES / f"{case}.wsr").step_error for case in CASES]
    known = [error for error in errors if error is not None]
    assert len(known) > len(errors) / 2
    assert statistics.median(known) <= MEDIAN_STEP_ERROR
