import os

import pytest

from lab.system import run


@pytest.fixture
def nfs_module():
    """Unloaded again, since the tests of NFS start an agent before the module is there."""
    was_loaded = os.path.exists("/sys/module/nfs")
    run("modprobe", "nfs")
    yield
    if not was_loaded:
        run("modprobe", "--remove", "nfs")
