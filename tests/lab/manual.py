"""The commands that the manual shows, so that tests can run them as they are printed."""

import re

from lab.system import ROOT


def sections_of(page):
    """Each section's shell commands without their comments, by its heading."""
    sections = {}
    for section in (ROOT / "docs" / page).read_text().split("\n## "):
        blocks = re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
        lines = "".join(blocks).replace("\\\n", " ").splitlines()
        if lines:
            sections[section.partition("\n")[0]] = [re.sub(r"\s+# .*", "", line) for line in lines]
    return sections


def follow(commands, shell, expected, replacing=None):
    """Runs each command with `shell`, whose output must hold the words expected of it. A variable
    that one sets stays set. `replacing` maps the manual's examples to the lab's own."""
    assert len(commands) == len(expected), "each command needs something to expect of it"
    assignments = ""
    for command, words in zip(commands, expected):
        for example, real in (replacing or {}).items():
            command = command.replace(example, str(real))
        output = shell(assignments + command)
        assert words in output, f"{command} printed:\n{output}"
        if re.match(r"\w+=", command):
            assignments += command + "\n"
