# shellcheck shell=bash disable=SC2034
# What the tests in this folder share. Each starts in the build folder, and ends up in a new one.
set -euo pipefail

build_dir=$PWD
source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d /var/tmp/nodegauge-test-XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() {
  echo "skipped: $*"
  exit 77
}

# expect PATTERN FILE
expect() { grep -Eq -- "$1" "$2" || fail "'$1' is not in $2: $(cat "$2")"; }

# Unpacks a tarball of the build folder as $bundle, which has a space in its name.
unpack() {
  [[ -f $build_dir/$1 ]] || skip "$1 has not been made"
  bundle="$work/moved here"
  mkdir "$bundle"
  tar -xzf "$build_dir/$1" -C "$bundle" --strip-components=1
}

# Every program and library in $bundle needs only the bundle and glibc 2.28, which
# brings libgcc_s.
check_self_contained() {
  local file newest outside
  for file in "$bundle"/bin/* "$bundle"/lib*/*; do
    [[ ! -d $file ]] || continue
    newest=$({
      echo GLIBC_2.28
      objdump -p "$file" | grep -o 'GLIBC_[A-Z0-9][A-Z0-9_.]*' || true
    } | sort -V | tail -n 1)
    [[ $newest == GLIBC_2.28 ]] || fail "$file needs $newest"
    outside=$(LD_LIBRARY_PATH='' ldd "$file" | grep ' => ' | grep -vF "$bundle/" |
      grep -Ev '^\slib(c|m|dl|rt|pthread|gcc_s)\.so') || true
    [[ -z $outside ]] || fail "$file reaches outside the bundle: $outside"
  done
  if find "$bundle" -name 'libcuda*' -o -name 'libnvidia*' -o -name 'libnccl*' | grep .; then
    fail "a driver library, or its stand-in, is in the bundle"
  fi
}

# A Python that has what a wheel is built with: see make_wheel in build.sh.
wheel_python() {
  local python
  for python in python3 "$(cat "$build_dir/deps-prefix" 2>/dev/null)-wheel/bin/python"; do
    if "$python" -c 'import nanobind' 2>/dev/null; then echo "$python" && return; fi
  done
}

# The package in the environment `venv` measures this machine, with no driver and no other help.
check_python_package() {
  env -i venv/bin/nodegauge run --profile quick --out node.json
  # As after `import torch`, the machine's own, older libstdc++ is loaded already.
  env -i LD_PRELOAD=libstdc++.so.6 venv/bin/python -c 'import nodegauge
print(nodegauge.load_result("node.json").rows(), nodegauge.preflight().unchecked)' >rows
  expect "'case': 'storage/sequential/[^}]*'status': 'ok'" rows
}
