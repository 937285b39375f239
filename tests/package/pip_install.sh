#!/usr/bin/env bash
# `pip install` of the last commit, from its git URL.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

python=$(wheel_python)
[[ -n $python ]] || skip "no Python has nanobind; ./build.sh wheel gets one"
git -C "$source_dir" rev-parse HEAD >/dev/null || skip "the source is not in git"
"$python" -m venv --system-site-packages venv
# With the folders named as in `./build.sh wheel`, a compiler cache has every object.
env -u NODEGAUGE_DEPS NODEGAUGE_PREFIX="$(cat "$build_dir/deps-prefix")" TMPDIR="$work" \
  CCACHE_BASEDIR="$work" venv/bin/pip install --quiet --no-index --no-build-isolation \
  --config-settings build-dir=build-wheel "git+file://$source_dir"
check_python_package
