"""What the tests of names share: a perf.data whose samples lie at chosen addresses."""

import os
import re
import struct
import sys
from pathlib import Path

from harness import ROOT, run

sys.path.append(str(ROOT / "tests" / "samples"))
from sampling import build_work, need_perf_events, perf_counts, selves, stacks  # noqa: E402

__all__ = ["build_work", "need_perf_events", "perf_counts", "selves", "stacks"]

PROGRAMS = Path(__file__).parent / "programs"
PID = 5_000_000  # above any that Linux gives
BASE = 0x7000_0000_0000


def perf_record(kind, body, misc=2):
    body += b"\0" * (-len(body) % 8)
    body += struct.pack("<IIQ", PID, PID, 1)  # whose it is, and its time
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def write_perf_data(mappings, addresses):
    """Each mapping is a start, a size, an offset and a path."""
    attributes = struct.pack("<IIQQQ", 1, 64, 0, 1000, 7) + struct.pack("<QQ16x", 0, 1 << 18)
    records = [struct.pack("<IHH", 64, 0, 72) + attributes]
    records += [perf_record(1, struct.pack("<IIQQQ", PID, PID, *place) + f"{path}\0".encode())
                for *place, path in mappings]
    records += [perf_record(9, struct.pack("<Q", address)) for address in addresses]
    Path("perf.data").write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records))
    return "perf.data"


def sample_at(binary, addresses):
    """One sample at each of these addresses, as linked."""
    headers = run("readelf", "-lW", binary).stdout
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
    mappings = [(BASE + int(address, 16), int(size, 16), int(offset, 16), Path(binary).resolve())
                for offset, address, size in segments]
    return write_perf_data(mappings, [BASE + address for address in addresses])


def functions_of(binary, *names):
    """The addresses of each."""
    listed = re.findall(r"(\w+) (\w+) [tT] (\S+)", run("nm", "-S", binary).stdout)
    found = {name: range(int(start, 16), int(start, 16) + int(size, 16))
             for start, size, name in listed}
    return [found[name] for name in names]


def warnings_of(sonde, *arguments):
    """The fields and the message of each, by its code."""
    return {each["code"]: {"message": each["message"], **each["fields"]}
            for each in sonde.report(*arguments)["diagnostics"]}


def go(*arguments, **options):
    settings = {"GOCACHE": str(ROOT / "build" / "go-cache"), "GOPROXY": "off", "GOFLAGS": "",
                "GOTOOLCHAIN": "local", "GOPATH": str(Path("go").resolve())}
    return run("go", *arguments, env={**os.environ, **settings}, **options).stdout
