"""The programs that try the compiled-in probe, with every function patched, the C library's too."""

import sys

import pytest
from harness import ROOT, run
from tracing import FLAGS, PROGRAMS

sys.path.append(str(ROOT / "tests" / "calls"))
from test_hazards import SCENES, outcome  # noqa: E402

pytestmark = pytest.mark.unsanitized

# Patches come after resolvers and .preinit_array, and only to programs that can ask for them.
FEWER = {"resolvers": 1, "few_keys_left": 501, "launcher": None}


@pytest.mark.parametrize("program", SCENES)
def test_the_agent_is_a_guest(sonde, program):
    run("gcc", *FLAGS, "-fno-builtin", f"-I{ROOT}/include", PROGRAMS / "hazards" / f"{program}.c",
        "-lm", "-o", "app")

    for scene, leaves in SCENES[program].items():
        # That one may lock too little for the C library's trampolines.
        for mode in (["*" if scene == "locked_memory" else "*@*"],
                     ["*", "--adaptive", "--frequent", "10"]):
            recording = [sonde.path, "record", "calls", "-q", "--patch", *mode]
            assert outcome(*recording, "./app", scene) == outcome("./app", scene), (scene, mode)

            report = sonde.report()
            calls = {row["name"]: row["calls"] for row in report["functions"]}
            gaps = [gap["code"] for gap in report["gap_list"]]
            assert calls.get("leaf") == FEWER.get(scene, leaves), (scene, mode, gaps)
            assert ("program-unpatched" in gaps) == (scene in FEWER and not FEWER[scene]), scene
