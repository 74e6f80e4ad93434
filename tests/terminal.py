"""A real terminal: a tmux server of the test's own, with one pane."""

import re
import shlex
import tempfile

from harness import need, run, wait_until


class Terminal:
    def __init__(self, *command):
        need("tmux")
        self.folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        line = f"trap : INT; {shlex.join(map(str, command))}; echo status $?; read line"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, "sh", "-c", line)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.tmux("kill-server")
        self.folder.cleanup()

    def tmux(self, *arguments):
        return run("tmux", "-S", f"{self.folder.name}/socket", *arguments).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def press(self, key):
        self.tmux("send-keys", key)

    def wait_for(self, pattern):
        def is_shown():
            self.shown = self.text()
            found = re.search(pattern, self.shown, re.M | re.S)
            assert found or not re.search(r"^status \d+$", self.shown, re.M), self.shown
            return found

        wait_until(is_shown, f"the terminal shows {pattern}")
        return self.shown
