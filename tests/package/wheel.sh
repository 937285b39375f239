#!/usr/bin/env bash
# The wheel needs nothing else, and passes tests/python.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

wheel=("$build_dir"/nodegauge-*.whl)
[[ -f ${wheel[0]} ]] || skip "the wheel has not been made"
"$(wheel_python)" -m venv venv
venv/bin/pip install --quiet --no-index "${wheel[0]}"
bundle=$(echo "$work"/venv/lib/python3.??/site-packages/nodegauge)
check_self_contained
expect nanobind "$bundle/share/licenses/INDEX"
check_python_package
# Whatever another libstdc++ in the process defines, the package neither offers nor takes it.
nm --dynamic --just-symbols "$bundle"/lib/* "$bundle"/_core*.so >symbols
if grep -E '^_ZNSt6locale|^_ZNSt.*2idE' symbols; then fail "these clash with PyTorch's"; fi

"$build_dir/libexec/standin-run" --gpus 2 -- venv/bin/python -B "$source_dir/tests/python/test_package.py"
