"""The enclave probe in the strictest build that it meets: OP-TEE's, with CFG_WERROR=y."""

import pytest
from harness import ROOT, need, run

LARGEST_FRAME = 512

# OP-TEE's warnings at its default level, and the one that it adds for its own code.
WARNINGS = """
    all extra cast-align float-equal format=2 init-self missing-declarations
    missing-format-attribute missing-include-dirs missing-noreturn missing-prototypes
    nested-externs pointer-arith shadow strict-prototypes switch-default write-strings
    address-of-packed-member redundant-decls old-style-definition strict-aliasing=2 undef
    no-missing-field-initializers declaration-after-statement error
""".split()

COMPILERS = [
    "aarch64-linux-gnu-gcc -mstrict-align -Wpacked-not-aligned",
    "arm-none-eabi-gcc -mcpu=cortex-a15 -mthumb -mno-unaligned-access -Wpacked-not-aligned",
    "clang --target=aarch64-linux-gnu -mstrict-align",
    "clang --target=arm-linux-gnueabihf -mcpu=cortex-a15 -mthumb -mno-unaligned-access",
]


# gcc looks for aliasing only when it optimises, and OP-TEE's default is -Os.
@pytest.mark.parametrize("level", ["-O0", "-Os"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_no_warning_and_no_large_frame(compiler, level, tmp_path):
    need(compiler.split()[0])
    run(*compiler.split(), level, "-std=gnu11", "-ffreestanding", "-fpic", "-fstack-usage",
        "-finstrument-functions", *[f"-W{name}" for name in WARNINGS], f"-I{ROOT}/include",
        "-c", ROOT / "probe" / "enclave" / "whole.c", cwd=tmp_path)

    frames = [line.split("\t") for line in (tmp_path / "whole.su").read_text().splitlines()]
    assert any(name.endswith("__cyg_profile_func_enter") for name, _, _ in frames)
    assert [(name, size, kind) for name, size, kind in frames
            if int(size) > LARGEST_FRAME or kind != "static"] == []
