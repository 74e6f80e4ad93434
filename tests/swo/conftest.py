"""The fixtures of this folder."""

from cortex import board, workshop  # noqa: F401
