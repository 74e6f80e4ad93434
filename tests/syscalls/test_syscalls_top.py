"""sonde top syscalls shows what only system calls have."""

from harness import need_root
from terminal import Terminal


def test_errors_and_percentiles_are_shown_live_and_at_the_end(sonde):
    need_root("load BPF programs")
    script = "cd /missing; cd /missing; cd /missing; cd /; exec sleep 1000"
    with Terminal(sonde.path, "top", "syscalls", "-e", "chdir", "sh", "-c", script) as terminal:
        terminal.wait_for(r"calls +errors +p99 +function.* 4 +3 +[\d.]+ [num]s  chdir")
        terminal.press("q")
        table = terminal.wait_for(r"stddev +min +p50 +p99.*100.0% +4 +3 .*^status 0$")
        assert "whole processes" not in table
