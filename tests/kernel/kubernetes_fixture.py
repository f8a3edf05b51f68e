"""The fixture `kubernetes`: a node with the chart installed, which a module's tests share."""

import shutil

import pytest

from lab.kubernetes import IS_INSTALLED, Kubernetes
from lab.lab import Lab
from lab.system import BUILD


@pytest.fixture(scope="module")
def kubernetes(request):
    if not IS_INSTALLED:
        pytest.skip("could not run: Kubernetes takes micromamba")
    failures = request.session.testsfailed
    with Lab() as lab:
        is_sound = False
        try:
            cluster = Kubernetes(lab)
            cluster.install_chart()
            yield cluster
            is_sound = request.session.testsfailed == failures
        finally:
            if not is_sound:
                kept = BUILD / "failed/kubernetes"
                kept.mkdir(parents=True, exist_ok=True)
                for log in lab.directory.glob("*log"):
                    shutil.copy(log, kept)
