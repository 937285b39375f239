#!/usr/bin/env bash
# FetchContent from a git URL, and add_subdirectory, each give the library and build no tests.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

commit=$(git -C "$source_dir" rev-parse HEAD) || skip "this is not a git checkout"

check() {
  cmake --fresh -S "$source_dir/tests/package/embedding" -B out -DNODEGAUGE_PRECOMPILE=ON "$@"
  cmake --build out
  out/consumer
  # The programs that the library starts are built, and found beside it.
  [[ -x out/_deps/nodegauge-build/bin/nodegauge ]] || fail "nodegauge's programs were not built"
  ctest --test-dir out --show-only >tests
  expect 'Total Tests: 0' tests
  if find out/_deps/nodegauge-build -name 'test-*' | grep .; then fail "tests were built"; fi
  expect '^CMAKE_BUILD_TYPE:STRING=$' out/CMakeCache.txt
}

check -DURL="file://$source_dir" -DCOMMIT="$commit"
# The clone that the first way made, in the same place, so that its objects can be used again.
check -DFOLDER="$work/out/_deps/nodegauge-src"
