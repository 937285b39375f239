#!/usr/bin/env bash
# The examples build and run against an installation that was moved after it was made.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

cmake --install "$build_dir" --prefix "$work/first" >/dev/null
mv first moved
if find moved -name 'libcuda*' -o -name 'libnvidia*' -o -name 'libnccl*' -o -name 'test-*' | grep .; then
  fail "part of the tests was installed"
fi
if grep -rlF -e "$source_dir" -e "$build_dir" moved/lib*/cmake; then
  fail "the CMake package points into the checkout"
fi
ldd moved/bin/nodegauge >linked
expect "libnodegauge.* $work/moved/" linked
env -i moved/bin/nodegauge run --profile quick --suite host --out result.json
expect '"run_name": *"host/memory/' result.json

# A compiler that is too old for the library is named by find_package, and not by the linker.
configure=(env -i PATH=/usr/bin:/bin "$(command -v cmake)" -S "$source_dir/examples" -B older
  -G Ninja -DCMAKE_MAKE_PROGRAM="$(command -v ninja)" -Dnodegauge_ROOT="$work/moved")
if "${configure[@]}" >configured 2>&1; then
  env -i PATH=/usr/bin:/bin "$(command -v cmake)" --build older --target measure
else
  tr -s ' \n' ' ' <configured >refusal
  expect 'is too old for this nodegauge.*lacks (GLIBCXX|CXXABI)_' refusal
fi

# It is kept, for clang-tidy to read the examples' compile commands from.
examples=$build_dir/examples
rm -rf "$examples"
cmake -S "$source_dir/examples" -B "$examples" -Dnodegauge_ROOT="$work/moved" \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Wno-missing-field-initializers -Werror" \
  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
cmake --build "$examples"
run_examples=(ctest --test-dir "$examples" --output-on-failure --no-tests=error)
"${run_examples[@]}"
if [[ -x $build_dir/libexec/standin-run ]]; then
  "$build_dir/libexec/standin-run" --gpus 2 -- "${run_examples[@]}"
fi
