"""These tests use the helpers of two other areas."""

import sys

from harness import ROOT

sys.path += [str(ROOT / "tests" / area) for area in ("samples", "sharing")]
