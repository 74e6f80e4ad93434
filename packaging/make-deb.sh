#!/bin/bash
# make-deb.sh BUILD OUT: packages a build, as OUT/sonde_VERSION_ARCH.deb.
set -euo pipefail
umask 022

build=$1
out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/sonde

meson install -C "$build" --no-rebuild --strip --quiet --destdir "$root"
program=$(find "$root" -path '*/bin/sonde')
share=${program%/bin/sonde}/share
gzip -9n "$share"/man/man1/*.1
cp "$share/doc/sonde/LICENSE" "$share/doc/sonde/copyright"
mkdir "$root/DEBIAN"

# dpkg-shlibdeps works only in what looks like a source package.
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$program")
# The program loads Capstone only when it needs it, so dpkg-shlibdeps does not see that.
if capstone=$(grep -aom1 'libcapstone\.so\.[0-9]\+' "$program"); then
    depends+=", libcapstone${capstone##*.}"
fi
version=$("$program" --version)

cat >"$root/DEBIAN/control" <<END
Package: sonde
Version: ${version#sonde }
Architecture: $(dpkg --print-architecture)
Maintainer: The sonde project
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: gcc | clang, libc6-dev, libmicrohttpd12, libcurl4
Suggests: openocd, libdebuginfod1
Section: devel
Priority: optional
Description: profiler for the places that ordinary profilers do not reach
 It profiles enclaves, Cortex-M firmware, kernels, the system-call boundary
 and Intel PT, with one recording format and one set of views.
END
dpkg-deb --root-owner-group --build "$root" "$out"
