"""Recordings made up as docs/format.md describes them, so that every figure is known."""

import struct
import zlib
from pathlib import Path

from harness import ROOT

KEPT = {path.name.removesuffix("-v1.sonde"): path
        for path in sorted((ROOT / "tests" / "recordings").glob("*-v1.sonde"))}
KEPT["pt"] = KEPT["pt"].with_suffix(".sonde.archive")  # decoding needs its binary

LEAVE, ENTER, UNWIND, RESUME, SUSPEND, TICK, SKIP, MARK, SUMMARY, SAMPLE = range(10)
CALL_COUNTS, STACKS, TIMELINE, SAMPLES, RESULTS = (1 << bit for bit in range(5))
UNITS = ["ns", "ticks", "cycles", "samples", "instructions", "events"]
SKIP_BOOKKEEPING, SKIP_GAP = 0, 3
EVENTS_A_CHUNK = 1000
MS = 1_000_000

# Each as it is in a binary, and as it must be shown.
HOSTILE = {
    b'operator""_km': 'operator""_km',
    b"</script><script>document.title='owned'</script>": None,
    b"<!--<script>": None,
    b"<img src=x onerror=\"document.title='owned'\">": None,
    b"a;b 12": None,
    b"two\nlines": "two\\x0alines",
    b"\x1b[2Jred": "\\x1b[2Jred",
    b"bad\xff\xc0utf": "bad\\xff\\xc0utf",
    b"=cmd|calc": None,
    b"]]>&amp;&lt;": None,
    b"back\\N\\l\\": None,
    b"(1) it's": None,
    "flip\u202eé".encode(): "flip\\xe2\\x80\\xaeé",
}
SHOWN = {shown or raw.decode() for raw, shown in HOSTILE.items()}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def fields(*values):
    encoded = (value.encode() if isinstance(value, str) else value for value in values)
    return b"".join(varint(value) if isinstance(value, int) else varint(len(value)) + value
                    for value in encoded)


def section(data):
    return fields(len(data), len(data)) + data


def chunk(kind, payload=b"", thread=0, sequence=0, start=0, end=0, count=0):
    header = b"\xf5sCk" + struct.pack("<IIIIIQQI", kind, len(payload), zlib.crc32(payload), thread,
                                      sequence, start, end, count)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


class Scene:
    def __init__(self, offers=CALL_COUNTS | STACKS | TIMELINE, weights="samples"):
        unit = 3 if offers & SAMPLES else 0
        self.entries = [(1, fields("samples" if unit else "calls", unit, offers,
                                   UNITS.index(weights), 0))]
        self.functions = {}
        self.modules = {}
        self.threads = []
        self.time = 0

    def thread(self, name, probe_cost=0):
        """Later events are this thread's, and start again from time 0."""
        self.note(5, len(self.threads), 7, 7 + len(self.threads), name, probe_cost * 1024)
        self.threads.append([])
        self.time = 0

    def note(self, tag, *values):
        self.entries.append((tag, fields(*values)))

    def module(self, path, *functions):
        """Call it before these functions are first entered."""
        number = len(set(self.modules.values()))
        self.note(2, number, path, b"")
        self.modules.update(dict.fromkeys(functions, number + 1))

    def event(self, kind, id=0, after=0, values=None, text=b""):
        self.time += after
        self.threads[-1].append((self.time, kind, id, values, text))

    def enter(self, name, after=0, kind=ENTER, file="scene.c"):
        if name not in self.functions:
            self.note(4, len(self.functions), self.modules.get(name, 0), 0, name, file,
                      len(self.functions) + 1, 0)
            self.functions[name] = len(self.functions)
        self.event(kind, self.functions[name], after)

    def leave(self, after=0, values=None):
        self.event(LEAVE, after=after, values=values)

    def call(self, name, length, after=0, **options):
        self.enter(name, after, **options)
        self.leave(length)

    def sample(self, stack, after, period=None):
        for depth, name in enumerate(stack):
            self.enter(name, 0 if depth else after, RESUME)
        self.event(SAMPLE, values=period and [1, period])
        for _ in stack:
            self.event(SUSPEND)

    def chunks(self, thread):
        events, stack, time = self.threads[thread], [], 0
        for sequence, first in enumerate(range(0, len(events), EVENTS_A_CHUNK)):
            part, start = events[first:first + EVENTS_A_CHUNK], time
            operations, extras = [], [fields(len(stack), *stack)]
            for moment, kind, id, values, text in part:
                has_detail = values is not None or text
                operations.append(struct.pack("<H", kind + (33 if has_detail else 1)))
                extras.append(fields(moment - time, id))
                if has_detail:
                    extras.append(fields(len(values or ()), *(values or ()), text))
                if kind in (ENTER, RESUME):
                    stack.append(id)
                elif kind in (LEAVE, UNWIND, SUSPEND):
                    stack.pop()
                time = moment
            payload = b"".join(map(section, (b"".join(operations), b"\xff" * len(part),
                                             b"".join(extras))))
            yield chunk(3, payload, thread, sequence, start, time, len(part))

    def save(self, path="profile.sonde"):
        catalog = section(b"".join(fields(tag, body) for tag, body in self.entries))
        events = (piece for thread in range(len(self.threads)) for piece in self.chunks(thread))
        Path(path).write_bytes(b"\x89SONDE\r\n" + struct.pack("<I", 1) + chunk(1, catalog)
                               + b"".join(events) + chunk(4))
        return path


def shop():
    """100 ms in two threads, with mutual recursion, a failing system call, a mark and a gap."""
    scene = Scene(CALL_COUNTS | STACKS | TIMELINE | RESULTS)
    scene.thread("front")
    scene.enter("main")
    scene.enter("parse")
    for _ in range(4):
        scene.call("copy", 5 * MS)
    scene.leave(20 * MS)
    scene.event(MARK, text="parsed")
    scene.enter("even")
    scene.enter("odd", 5 * MS)
    scene.enter("even", 5 * MS)
    scene.call("copy", 10 * MS)
    for _ in range(3):
        scene.leave()
    scene.enter("openat")
    scene.leave(8 * MS, values=[0, 2, 0])
    scene.event(SKIP, SKIP_GAP, after=20 * MS)
    scene.leave(12 * MS)

    scene.thread("back")
    scene.enter("serve")
    scene.call("copy", 14 * MS)
    scene.leave(6 * MS)
    scene.note(6, "load", 7, 0, 40 * MS, 0)
    scene.note(7, "the buffer was full", "raise --buffer", 1, 30)
    return scene.save()


def hostile():
    """Every text that a recording holds is hostile, and each function has 1 ms."""
    scene = Scene()
    everything = b" ".join(HOSTILE)
    scene.thread(everything)
    scene.enter("main")
    for name in HOSTILE:
        scene.event(MARK, text=name)
        scene.call(name, MS, file=name)
        scene.note(6, name, 7, scene.time - MS, MS, 0)
    scene.leave(MS)
    scene.note(7, everything, everything, 1, 0)
    scene.note(8, everything, everything)
    scene.note(9, everything)
    return scene.save()


def weighed(path="profile.sonde", weights="cycles", **periods):
    """Each function has a sample for each of its periods, and a thread of its own."""
    scene = Scene(SAMPLES | STACKS | TIMELINE, weights)
    for name, own in (periods or {"often": [10] * 90, "seldom": [1000, 8100]}).items():
        scene.thread(name)
        for period in own:
            scene.sample(["main", name], MS, period)
    return scene.save(path)


def uneven():
    """A probe costs 10 ns. One thread's calls of `tiny` take less than that, and others' more."""
    scene = Scene()
    for name, length in {"quick": 4, "slow": 13, "slower": 17}.items():
        scene.thread(name, probe_cost=10)
        scene.enter("main")
        for _ in range(100):
            scene.call("tiny", length, after=30)
        scene.leave(10)
    return scene.save()


def deep(depth):
    scene = Scene()
    scene.thread("deep")
    for _ in range(depth):
        scene.enter("dive", 1)
    for _ in range(depth):
        scene.leave(1)
    return scene.save()


def empty():
    return Scene().save()
