import pathlib
import sys

import pytest

from lab.system import enter_private_namespaces

enter_private_namespaces()
sys.exit(
    pytest.main(
        [
            "-q",
            "-p",
            "no:cacheprovider",
            "--durations=5",
            str(pathlib.Path(__file__).parent),
            *sys.argv[1:],
        ]
    )
)
