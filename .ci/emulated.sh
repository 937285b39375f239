#!/usr/bin/env bash
# Usage: .ci/emulated.sh COMMAND...
#
# Runs COMMAND where AArch64 programs start through QEMU, with the libraries in $ARM_ROOT. The tests
# start programs that start others, so the kernel has to know the emulator. From Linux 6.7 on it can
# know it for one user namespace, which leaves the machine as it is.
set -euo pipefail

magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
export QEMU_LD_PREFIX=$ARM_ROOT RULE=":aarch64:M::$magic:$mask:/usr/bin/qemu-aarch64-static:"
# shellcheck disable=SC2016
exec unshare --map-root-user --mount bash -ec '
  mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
  printf %s "$RULE" >/proc/sys/fs/binfmt_misc/register
  exec "$@"' bash "$@"
