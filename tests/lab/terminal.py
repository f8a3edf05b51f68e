"""A shell in a tmux of its own."""

import re
import shlex

from lab.system import run, wait_for


class Terminal:
    def __init__(self, lab, columns=80, rows=24, **variables):
        self.socket = lab.new_directory("tmux") / "socket"
        settings = {"LC_ALL": "C.UTF-8", "PS1": "$ ", **variables}
        lab.spawn(["tmux", "-S", self.socket, "-f", "/dev/null", "-D"], variables=settings)
        wait_for(self.socket.exists, "tmux to start")
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "sh")
        self.tmux("set-option", "status", "off")
        self.resize(columns, rows)

    def tmux(self, *words):
        return run("tmux", "-u", "-S", self.socket, *words)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, *command):
        self.press(shlex.join(map(str, command)), "Enter")

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def fact(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def expect(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.M), repr(pattern), 30)
        except TimeoutError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None

    def modes(self):
        """The terminal's state, which a program must restore when it ends."""
        flags = [self.fact(name) for name in ["alternate_on", "cursor_flag", "wrap_flag"]]
        return flags, run("stty", "-g", "-F", self.fact("pane_tty"))
