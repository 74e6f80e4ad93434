"""Recordings of threads' states, made up as docs/format.md describes them."""

import struct
from pathlib import Path

from scenes import chunk, fields, section

LEAVE, ENTER, PUSH, POP, TICK, SKIP, SAMPLE, STATE = 0, 1, 3, 4, 5, 6, 9, 11
SYSCALL_TRACK = 2
RUNNING, READY, BLOCKED = range(3)
GOES_ON, PREEMPTED, UNINTERRUPTIBLE, BY_INTERRUPT = 1, 2, 4, 8
STACKS, TIMELINE, WAKERS = 2, 4, 1 << 16
SYSCALLS = {"futex", "clock_nanosleep", "fsync", "read", "epoll_wait", "wait4", "accept4",
            "rt_sigsuspend"}
MS = 1_000_000
PID = 7


class Track:
    """Lengths are in milliseconds, and a stack is a text such as "main;save;fsync"."""

    def __init__(self, run, number):
        self.run, self.number = run, number
        self.events, self.stack, self.time = [], [], 0

    def add(self, kind, id=0, detail=None):
        self.events.append((self.time, kind, id, detail))

    def set_stack(self, stack):
        wanted = self.run.functions(stack)
        while self.stack != wanted[:len(self.stack)]:
            self.stack.pop()
            self.add(POP)
        for function in wanted[len(self.stack):]:
            self.stack.append(function)
            self.add(PUSH, function)

    def runs(self, length):
        self.time += length * MS
        self.add(STATE, RUNNING)
        return self

    def waits(self, length, stack, waker=None, by="", state=BLOCKED, flags=0, futex=0, file=""):
        """`by` is the waker's stack, or else the raw values that stand for it."""
        self.set_stack(stack)
        self.time += length * MS
        number = waker.number + 1 if isinstance(waker, Track) else waker or 0
        values = [flags, futex, number, *(self.run.functions(by) if isinstance(by, str) else by)]
        self.add(STATE, state, fields(8, len(values), *values, file))
        return self

    def sleeps(self, length, stack):
        return self.waits(length, f"{stack};clock_nanosleep", flags=BY_INTERRUPT)

    def skips(self, length):
        self.time += length * MS
        self.add(SKIP, 3)
        return self

    def sample(self, at, stack, weight=MS):
        self.time = at * MS
        self.set_stack(stack)
        self.add(SAMPLE, 0, fields(3, 2, 1, weight, ""))
        return self

    def call(self, at, length, name):
        self.time = at * MS
        self.add(ENTER, *self.run.functions(name))
        self.time += length * MS
        self.add(LEAVE)
        return self

    def chunks(self, size):
        stack, time = [], self.events[0][0] if self.events else 0
        for sequence, first in enumerate(range(0, len(self.events), size)):
            part, start = self.events[first:first + size], time
            operations, extras = [], [fields(len(stack), *stack)]
            for moment, kind, id, detail in part:
                operations.append(kind + (33 if detail else 1))
                extras.append(fields(moment - time, id) + (detail or b""))
                stack = stack + [id] if kind == PUSH else stack[:-1] if kind == POP else stack
                time = moment
            columns = bytes(operations) + bytes(len(part)), b"\xff" * len(part), b"".join(extras)
            yield start, chunk(3, b"".join(map(section, columns)), self.number, sequence, start,
                               time, len(part))


class Run:
    """The first thread is the main one. `weights` is the unit of samples' weights, as stored."""

    def __init__(self, wakers=True, weights=0, states_kind=3):
        self.entries = [
            (11, fields(0, 1, "samples", STACKS | TIMELINE, 0, 3, weights, "")),
            (11, fields(1, states_kind, "waits", STACKS | TIMELINE | WAKERS * wakers, 0, 0, 0, "")),
            (2, fields(0, "/bin/app", b"")),
            (2, fields(1, "[syscalls]", b"")),
        ]
        self.names, self.threads, self.tracks = {}, [], []

    def functions(self, stack):
        for name in filter(None, stack.split(";")):
            if name not in self.names:
                self.entries.append(
                    (4, fields(len(self.names), 1 + (name in SYSCALLS), 0, name, "", 0, 0)))
                self.names[name] = len(self.names)
        return [self.names[name] for name in filter(None, stack.split(";"))]

    def track(self, name, type):
        if name not in self.threads:
            self.entries.append((5, fields(len(self.threads), PID, PID + len(self.threads), name)))
            self.threads.append(name)
        self.entries.append((12, fields(len(self.tracks), type, self.threads.index(name), 0, 0)))
        self.tracks.append(Track(self, len(self.tracks)))
        return self.tracks[-1]

    def thread(self, name):
        track = self.track(name, 1)
        track.add(TICK)
        return track

    def samples(self, name):
        return self.track(name, 0)

    def save(self, path="profile.sonde", chunk_events=7):
        catalog = section(b"".join(fields(tag, body) for tag, body in self.entries))
        pieces = sorted((piece for track in self.tracks for piece in track.chunks(chunk_events)),
                        key=lambda piece: piece[0])
        Path(path).write_bytes(b"\x89SONDE\r\n" + struct.pack("<I", 2) + chunk(1, catalog)
                               + b"".join(data for _, data in pieces) + chunk(4))
        return path


LOCK = "pthread_mutex_lock;futex"
UNLOCK = "pthread_mutex_unlock;futex"


def office(path="profile.sonde", **options):
    """100 ms. front waits for a lock of middle's, which waits for one of back's, in fsync."""
    run = Run(**options)
    main, front, middle, back, spare, timer = map(
        run.thread, ["app", "front", "middle", "back", "spare", "timer"])

    main.runs(1).waits(98, "main;pthread_join;futex", front, "start_thread;futex").runs(1)
    back.runs(5).waits(60, "back;save;fsync", flags=BY_INTERRUPT | UNINTERRUPTIBLE, file="/db")
    back.runs(5)
    middle.runs(10).waits(60, f"middle;store;{LOCK}", back, f"back;save;{UNLOCK}", futex=0xb0)
    middle.waits(2, f"middle;store;{LOCK}", state=READY).runs(20)
    front.runs(20).waits(30, f"front;ask;{LOCK}", flags=GOES_ON, futex=0xa0)
    front.waits(40, f"front;ask;{LOCK}", middle, f"middle;store;{UNLOCK}", futex=0xa0).runs(10)
    spare.skips(10).waits(90, "spare;pthread_cond_wait;futex", flags=GOES_ON)
    for _ in range(4):
        timer.sleeps(24, "timer").runs(1)

    samples = run.samples("front")
    for moment in (5, 10, 15, 95):
        samples.sample(moment, "front;think", 5 * MS)
    return run.save(path)
