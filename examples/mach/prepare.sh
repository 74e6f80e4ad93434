#!/bin/bash
# Puts Debian's i386 GNU Mach, with its symbols, and the boot task in the current folder.
set -euo pipefail

here=$(dirname "$0")
probe=$here/../../probe
headers=$here/../../include
if [[ ! -d $probe ]]; then
    probe=$(pkg-config --variable=sourcedir sonde-probe)
    headers=$(pkg-config --variable=includedir sonde-probe)
fi
package=gnumach-image-1.8-486-dbg

# Only the i386 build boots. A private state lets apt fetch it without root or a new architecture.
fetch_kernel() {
    local state options

    state=$(mktemp --directory)
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    touch "$state/status"
    options=(-qq -o APT::Architecture=i386 -o APT::Architectures::=i386 -o APT::Sandbox::User=root
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state/cache")

    (cd "$state" && apt-get "${options[@]}" update && apt-get "${options[@]}" download $package)
    dpkg-deb --extract "$state"/*.deb "$state/files"
    zcat "$state"/files/boot/gnumach-*.gz >gnumach.new
    mv gnumach.new gnumach
    rm -r "$state"
}

[[ -f gnumach ]] || fetch_kernel
i686-linux-gnu-gcc -O2 -g -Wall -Wextra -ffreestanding -nostdlib -static -no-pie -fno-pie \
    -fno-stack-protector -I"$headers" -I"$probe" \
    "$here/task.c" "$probe/mach/sampler.c" -o task.new
mv task.new task
