#!/usr/bin/python3
"""
Lets a Gramine application be recorded by sonde, by merging the lines of sonde.manifest.toml into
its manifest. Run it after gramine-manifest and before gramine-sgx-sign.
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Any, Dict, Iterator

# Gramine needs one of these too.
if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MOUNT_POINT = "/dev/sonde"

Table = Dict[str, Any]


def member(table: Table, key: str, empty: Any) -> Any:
    """The member, which is added as `empty` if it is missing."""
    value = table.setdefault(key, empty)
    if not isinstance(value, type(empty)):
        raise ValueError(f"{key} is not {'an array' if empty == [] else 'a table'}")
    return value


def merge(manifest: Table, region: Path) -> None:
    mounts = member(member(manifest, "fs", {}), "mounts", [])
    allowed_files = member(member(manifest, "sgx", {}), "allowed_files", [])
    environment = member(member(manifest, "loader", {}), "env", {})

    # Take out what an earlier run added, so that no other file stays open to the host.
    for mount in [each for each in mounts if each.get("path") == MOUNT_POINT]:
        earlier = os.path.join(mount.get("uri", ""),
                               os.path.basename(str(environment.get("SONDE_REGION"))))
        if mount.get("type") != "untrusted_shm" or earlier not in allowed_files:
            raise ValueError(f"it mounts something of its own on {MOUNT_POINT}")
        mounts.remove(mount)
        allowed_files.remove(earlier)

    mounts.append({"type": "untrusted_shm", "path": MOUNT_POINT, "uri": f"dev:{region.parent}"})
    allowed_files.append(f"dev:{region}")
    environment["SONDE_REGION"] = f"{MOUNT_POINT}/{region.name}"
    environment["SONDE_VFORK_COPIES"] = "1"


def format_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else format_value(key)


def format_value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{format_key(key)} = {format_value(each)}" for key, each in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_value, value)) + "]"

    # JSON writes strings, numbers and booleans as TOML does, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def format_lines(table: Table, prefix: str = "") -> Iterator[str]:
    """With dotted keys, as Gramine's own templates have."""
    for key, value in table.items():
        name = prefix + format_key(key)
        if value and isinstance(value, dict):
            yield from format_lines(value, name + ".")
        elif value and isinstance(value, list):
            yield f"{name} = ["
            yield from (f"  {format_value(each)}," for each in value)
            yield "]"
        else:
            yield f"{name} = {format_value(value)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="what gramine-manifest wrote; it is rewritten")
    parser.add_argument("--shared", metavar="FILE", default="/dev/shm/sonde",
                        help="as for `sonde record calls` (default: %(default)s)")
    arguments = parser.parse_args()
    path = arguments.manifest

    try:
        if path.suffix in (".sgx", ".template"):
            raise ValueError("give the file that gramine-manifest wrote, before it is signed")
        manifest = tomllib.loads(path.read_text(encoding="utf-8"))
        merge(manifest, Path(os.path.abspath(arguments.shared)))
        path.write_text("\n".join(format_lines(manifest)) + "\n", encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: cannot merge into {path}: {error}")


if __name__ == "__main__":
    main()
