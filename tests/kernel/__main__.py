import pathlib
import sys

import pytest

from lab.system import enter_private_namespaces

enter_private_namespaces()
pytest.register_assert_rewrite("lab.path_scenarios", "lab.scenarios")  # to show what was compared
options = sys.argv[1:]
if not any(option.startswith("tests/kernel") for option in options):
    options.insert(0, str(pathlib.Path(__file__).parent))
sys.exit(pytest.main(["--durations=12", *options]))
