#!/bin/sh
# Prints the files, one after another, as the initialiser of a C string.
set -eu

od -An -v -to1 "$@" | sed "s/ \([0-7]*\)/'\\\\\1',/g"
echo 0
