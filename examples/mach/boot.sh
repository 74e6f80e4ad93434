#!/bin/bash
# boot.sh KERNEL TASK 'SAMPLES [negligent]' [QEMU OPTIONS...]: the console goes to console.log.
set -euo pipefail

# shellcheck disable=SC2016 # the kernel expands these
exec qemu-system-i386 -accel tcg -nic none -display none -no-reboot -m 256 \
    -kernel "$1" -append console=com0 -serial file:console.log \
    -initrd "$2"' ${host-port} ${device-port} '"$3"' $(task-create) $(task-resume)' "${@:4}"
