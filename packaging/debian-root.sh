#!/bin/bash
# debian-root.sh CPU FOLDER PACKAGE...: unpacks Debian 12's packages, and those that they need, into
# a folder. That takes no root and runs nothing of theirs. A folder that has them already is kept.
set -euo pipefail

declare -A architectures=([x86_64]=amd64 [aarch64]=arm64)
architecture=${architectures[$1]}
folder=$2
packages=("${@:3}")

[[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

rm -rf "$folder"
mkdir -p "$folder"
mmdebstrap --quiet --mode=chrootless --variant=extract --architectures="$architecture" \
    --skip=check/chrootless --aptopt='Acquire::Retries "3"' "${packages[@]/#/--include=}" \
    bookworm "$folder"
echo "${packages[*]}" >"$folder/packages"
