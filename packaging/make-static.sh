#!/bin/bash
# make-static.sh CPU OUT: builds a static sonde for x86_64 or aarch64, against Debian 12's libraries,
# as OUT/sonde-VERSION-CPU.tar.gz.
set -euo pipefail
umask 022

cpu=$1
if [[ $cpu != x86_64 && $cpu != aarch64 ]]; then
    echo "there is no static build for '$cpu'; choose x86_64 or aarch64" >&2
    exit 2
fi

project=$(realpath "$(dirname "$0")/..")
out=$(realpath --canonicalize-missing "$2")
work=$out/static/$cpu
sysroot=$work/sysroot
triple=$cpu-linux-gnu
libraries=$sysroot/usr/lib/$triple

# Their licences go into the tarball. Debian's network libraries cannot be linked statically.
mapfile -t linked < <(awk '$2 ~ /-dev$/ && $1 !~ /^lib(microhttpd|curl)$/ { print $2 }' \
    "$project/packaging/build-packages.txt")
linked+=(libc6-dev libzycore-dev libbz2-dev)

# Shows the output only of a command that fails.
quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && false; }
}

# Debian has Zydis only as a shared library, so its source package is built here.
build_zydis() (
    [[ ! -f $libraries/libZydis.a ]] || exit 0
    rm -rf "$work/zydis"
    mkdir -p "$work/zydis/lists/partial"
    cd "$work/zydis"

    sed -n 's|^deb |deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] |p' \
        "$sysroot/etc/apt/sources.list" >sources.list
    apt=(apt-get -qq "-oDir::Etc::SourceList=$PWD/sources.list" -oDir::Etc::SourceParts=-
        "-oDir::State::Lists=$PWD/lists" "-oDir::Cache=$PWD" -oAcquire::Retries=3
        -oAPT::Sandbox::User=root)
    "${apt[@]}" update
    quietly "${apt[@]}" source zydis

    printf '%s\n' zydis-*/src/*.c | xargs -n1 -P"$(nproc)" "$triple-gcc" -O2 -DNDEBUG \
        -DZYDIS_STATIC_BUILD -I zydis-*/include -I zydis-*/src -idirafter "$sysroot/usr/include" -c
    "$triple-ar" rcs "$libraries/libZydis.a" ./*.o
)

write_cross_file() {
    cat <<END
[binaries]
c = '$triple-gcc'
ar = '$triple-ar'
strip = '$triple-strip'
pkgconfig = 'pkg-config'

[properties]
emulator = 'qemu-$cpu'
sys_root = '$sysroot'
pkg_config_libdir = '$libraries/pkgconfig'

[built-in options]
c_args = ['--sysroot=$sysroot', '-B$libraries', '-idirafter', '$sysroot/usr/include']
c_link_args = ['--sysroot=$sysroot', '-B$libraries', '-L$libraries', '-Wl,--gc-sections']

[host_machine]
system = 'linux'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
END
}

"$project/packaging/debian-root.sh" "$cpu" "$sysroot" "${linked[@]}"
build_zydis

# Meson keeps the options of its first run, and this script may have changed them since.
if [[ ! -f $work/build/build.ninja || $0 -nt $work/cross.ini ]]; then
    rm -rf "$work/build"
    write_cross_file >"$work/cross.ini"
    quietly meson setup "$work/build" "$project" --cross-file "$work/cross.ini" --prefix=/sonde \
        --libdir=lib -Dprefer_static=true -Dauto_features=enabled -Ddebug=false -Dwerror=true \
        -Dserve=disabled -Dpush=disabled
fi
rm -rf "$work/sonde"
quietly meson install -C "$work/build" --strip --destdir "$work"

licences=$work/sonde/share/doc/sonde/licences
mkdir "$licences"
for package in "${linked[@]}"; do
    cp "$sysroot/usr/share/doc/$package/copyright" "$licences/${package%-dev}"
done
cp /usr/share/common-licenses/{LGPL-2,LGPL-2.1,LGPL-3,GPL-2,GPL-3} "$licences" # they cite these

version=$("qemu-$cpu" "$work/sonde/bin/sonde" --version)
name=${version/ /-}-$cpu
tar --create --gzip --file "$out/$name.tar.gz" --directory "$work" --owner=0 --group=0 --sort=name \
    --transform "s/^sonde/$name/S" sonde
echo "$out/$name.tar.gz"
