#!/bin/busybox sh
# shellcheck shell=sh
# The first process of a test system. Each line on the console is a user and a script in base64.
# The answer is a line with the script's status, and its output and errors in base64.
/bin/busybox --install -s /busybox
export PATH=/opt/sonde/bin:/usr/bin:/bin:/busybox

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/shm /home
ln -s /busybox/sh /bin/sh
ln -s /lib/*-linux-musl/libc.so /usr/lib/*-linux-musl/ # Debian counts on /lib being /usr/lib
mount -t tmpfs tmpfs /dev/shm
chmod 1777 /tmp /home
stty raw -echo

# Emulated interrupts are slow, and the kernel would keep lowering the rate of sampling.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

tar -xzf /sonde.tar.gz -C /opt && mv /opt/sonde-* /opt/sonde
echo @ready

while read -r user script; do
    echo "$script" | base64 -d >/script
    su -p "$user" -c "sh -e /script" </dev/null >/output 2>/errors
    echo "@answer,$?,$(base64 -w0 /output),$(base64 -w0 /errors)"
done
