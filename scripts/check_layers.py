"""Checks that includes point one way, as agent/CMakeLists.txt lays down."""

import pathlib
import re
import sys

AGENT = pathlib.Path(__file__).resolve().parents[1] / "agent"


def read_layers() -> dict[str, set[str]]:
    """Each folder with all that it may include. A layer may only use those declared before it."""
    layers: dict[str, set[str]] = {}
    text = (AGENT / "CMakeLists.txt").read_text()
    for name, uses in re.findall(r"^add_layer\((\w+)(?: USES ([a-z ]+))?", text, re.MULTILINE):
        layers[name] = {name}.union(*(layers[used] for used in uses.split()))
    return layers


def main() -> None:
    layers = read_layers()
    problems = []
    for file in sorted([*AGENT.rglob("*.h"), *AGENT.rglob("*.cpp")]):
        layer = file.relative_to(AGENT).parts[0]
        for folder in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE):
            if folder in layers and folder not in layers[layer]:
                problems.append(f"{file}: {layer} may not include from {folder}")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
