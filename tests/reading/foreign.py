"""Small files in other profilers' formats, each with the answer that it should give."""


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is a number and a value: bytes, or a whole number."""
    return b"".join(varint(number << 3 | 2) + varint(len(value)) + value
                    if isinstance(value, bytes) else varint(number << 3) + varint(value)
                    for number, value in fields)


def pprof(types, samples, period=None, mapping=None, extra=()):
    """A sample is a stack, outermost first, its figures and perhaps its labels.

    A frame is a name, an address, or a tuple of a function and those that are inlined in it.
    """
    strings, locations, functions = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(text):
        return message(*enumerate(map(string, text.split("/")), 1))

    fields = [(1, value_type(each)) for each in types] + list(extra)
    for stack, figures, *labels in samples:
        ids = [locations.setdefault(frame, len(locations) + 1) for frame in reversed(stack)]
        tags = [(3, message((1, string(key)), (2, string(text)))) for key, text in labels]
        fields.append((2, message((1, b"".join(map(varint, ids))),
                                  *((2, figure) for figure in figures), *tags)))
    for frame, number in locations.items():
        names = [] if isinstance(frame, int) else [frame] if isinstance(frame, str) else frame
        lines = [(4, message((1, functions.setdefault(name, len(functions) + 1))))
                 for name in reversed(names)]
        fields.append((4, message((1, number), (2, int(bool(mapping))),
                                  (3, 0 if names else frame), *lines)))
    fields += [(5, message((1, number), (2, string(name)))) for name, number in functions.items()]
    if period:
        fields += [(11, value_type(period)), (12, 1)]
    if mapping:
        fields.append((3, message((1, 1), *enumerate(mapping[:3], 2), (5, string(mapping[3])))))
    return message(*fields, *((6, text.encode()) for text in strings))


CPU = pprof(["samples/count", "cpu/nanoseconds"], [
    (["main", "parse"], [3, 30_000_000], ("thread", "front")),
    (["main", ("parse", "next_token")], [2, 20_000_000], ("thread", "front")),
    (["serve"], [1, 10_000_000], ("thread", "back")),
], period="cpu/nanoseconds")

HEAP = pprof(["alloc_objects/count", "alloc_space/bytes", "inuse_space/bytes"], [
    (["main", "load"], [4, 4096, 1024]),
    (["main", "parse"], [100, 1600, 0]),
], period="space/bytes")

FOLDED = """\
main;parse;std::map<int, int>::find(int const&) 12
main;parse 5
main;worker 2 7
main;parse 1
"""
FOLDED_SELF = {"std::map<int, int>::find(int const&)": 12, "parse": 6, "worker 2": 7, "main": 0}

SCRIPT = """\
# ========
# cmdline : perf record -g ./app
# ========
Web Content 2 70/71 [001]   100.000100:       1000 cycles:u:
\t            11a0 next_token+0x3 (inlined)
\t            11a0 parse(char const*)+0xd (/opt/my app (deleted))
\t            1200 main+0x1a (/opt/my app (deleted))

dd 80/80 [000]   100.000200:          1 page-faults:
\tffffffff81000010 clear_page+0x10 ([kernel.kallsyms])

dd 80/80 [000]   100.000300:       3000 cycles:u:
\t            2000 [unknown] (/bin/dd)

Web Content 2 70/71 [001]   100.002100:       2000 cycles:u:
\t            1210 main+0x2a (/opt/my app (deleted))

"""
SCRIPT_SELF = {"next_token": 1000, "parse(char const*)": 0, "main": 2000, "[unknown]": 3000}

# `cheap` makes most of the calls to `leaf`, and `dear` causes most of its cost.
CALLGRIND = """\
# callgrind format
version: 1
creator: callgrind-3.19.0
cmd: ./app
positions: instr line
events: Ir Dr

ob=(1) /opt/app
fl=(1) app.c
fn=(1) main
0x1000 3 10 1
cfn=(2) cheap
calls=1 0x1100 9
+4 * 120 2
cfn=(3) dear
calls=1 0x1200 12
+4 +1 930 7
cfn=(5) fib
calls=1 0x1300 20
+4 +1 55

fn=(2)
0x1100 9 20
jcnd=1/1 +8 10
* *
cob=(2) /lib/libleaf.so
cfi=(2) leaf.c
cfn=(4) leaf
calls=100 0x10 1
+4 * 100 2

fn=(3)
0x1200 12 25
fi=(3) inline.h
+2 40 5
fe=(1)
cob=(2)
cfi=(2)
cfn=(4)
calls=1 0x10 1
+4 13 900 7

fn=(5)
0x1300 20 5
cfn=(6) fib'2
calls=2 0x1300 20
+4 * 50

fn=(6)
0x1300 20 50
cfn=(6)
calls=8 0x1300 20
+4 * 70

ob=(2)
fl=(2)
fn=(4)
0x10 1 1000 9

totals: 1115 10
"""
CALLGRIND_SELF = {"main": 10, "cheap": 20, "dear": 30, "fib": 55, "leaf": 1000}
