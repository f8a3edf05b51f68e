"""Checks that includes point one way, and that pure layers stay away from the machine, as
agent/CMakeLists.txt lays down. Also that no two files define one type."""

import dataclasses
import pathlib
import re
import sys
from collections.abc import Iterator

AGENT = pathlib.Path(__file__).resolve().parents[1] / "agent"

# All that a pure layer may take from base/. The rest of it opens files or starts threads.
PURE_BASE = (
    r"base/(address|fields|maps|numbers|result|shared_map|shares|text|time|units|version)\.h"
)
IMPURE_HEADER = re.compile(
    r"(sys|bpf|spdlog)/.*|(unistd|fcntl|netdb|poll)\.h"
    r"|cstdio|filesystem|fstream|future|iostream|random|thread"
)
IMPURE_CALL = re.compile(r"\b(monotonic_now|unix_now|getenv|\w+_clock::now)\(")


@dataclasses.dataclass
class Layer:
    name: str
    is_pure: bool
    reaches: set[str]


def read_layers() -> dict[str, Layer]:
    """A layer may only use those declared before it."""
    layers: dict[str, Layer] = {}
    declaration = r"^add_layer\(([a-z/]+)( PURE)?(?:\s+USES ([a-z/\s]+))?"
    text = (AGENT / "CMakeLists.txt").read_text()
    for name, pure, uses in re.findall(declaration, text, re.MULTILINE):
        reaches = {name}.union(*(layers[used].reaches for used in uses.split()))
        layers[name] = Layer(name, bool(pure), reaches)
    return layers


def layer_of(path: str, layers: dict[str, Layer]) -> Layer | None:
    folders = map(str, pathlib.PurePath(path).parents)
    return next((layers[folder] for folder in folders if folder in layers), None)


def problems_in(path: str, layers: dict[str, Layer]) -> Iterator[str]:
    layer = layer_of(path, layers)
    if layer is None:
        yield "its folder is in no layer"
        return
    text = (AGENT / path).read_text()
    for header in re.findall(r'^#include ["<](.+)[">]', text, re.MULTILINE):
        used = layer_of(header, layers)
        is_pure = used.is_pure if used else not IMPURE_HEADER.fullmatch(header)
        if used and used.name not in layer.reaches:
            yield f"{layer.name} may not include {header}"
        elif layer.is_pure and not is_pure and not re.fullmatch(PURE_BASE, header):
            yield f"{layer.name} is pure, and may not include {header}"
    if layer.is_pure:
        for call in IMPURE_CALL.findall(text):
            yield f"{layer.name} is pure, and may not call {call}"


def types_defined_twice(files: list[str]) -> Iterator[str]:
    """The linker would take either one's functions for both, without a word."""
    homes: dict[tuple[str, str], str] = {}
    for file in files:
        text = re.sub(r"(?ms)^namespace {$.*?^}  // namespace$", "", (AGENT / file).read_text())
        space = "::".join(re.findall(r"^namespace ([\w:]+) {", text, re.MULTILINE))
        for name in re.findall(r"^(?:struct|class) (\w+)(?: final)? [{:]", text, re.MULTILINE):
            if homes.setdefault((space, name), file) != file:
                yield f"agent/{file}: agent/{homes[space, name]} defines {name} too"


def main() -> None:
    layers = read_layers()
    files = sorted(str(file.relative_to(AGENT)) for file in AGENT.rglob("*.[ch]*"))
    problems = [f"agent/{file}: {one}" for file in files for one in problems_in(file, layers)]
    problems += types_defined_twice(files)
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
