"""Recordings of real libraries, against the planted fault and the loop's own clock."""

import pytest

from lab.libraries.cases import CASES
from lab.libraries.judge import judge
from lab.record import LIBRARIES


@pytest.mark.parametrize("case", CASES)
def test_it_is_one_job_with_the_right_time_and_cause(case):
    result = judge(LIBRARIES / f"{case}.wsr")
    assert not result.problems, result.describe()
