#!/usr/bin/env bash
# The built programs load no library from the working folder, which may be anyone's to write to.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

for name in libstdc++.so.6 libgcc_s.so.1 libm.so.6; do echo "not a library" >"$name"; done
for program in "$build_dir"/bin/nodegauge{,-host}; do
  env -u LD_LIBRARY_PATH "$program" --help >said 2>&1 || fail "$program: $(cat said)"
done
