#!/usr/bin/env bash
# Usage: gpu_tests_tarball.sh TARBALL
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

unpack "$1"
check_self_contained
env -i "$bundle/libexec/test-gpu" | tee log
expect 'Running [1-9][0-9]* tests?' log
