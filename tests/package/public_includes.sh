#!/usr/bin/env bash
# The public headers include only each other and the C++ standard library. Compiling them cannot
# show that, since a dependency's headers may lie on the compiler's default path.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

grep -rn '^ *# *include' "$source_dir/include" >includes
if grep -Ev 'include <([a-z_]+|nodegauge/[a-z_]+\.hpp)>' includes; then
  fail "a public header includes a dependency's header or an internal one"
fi
