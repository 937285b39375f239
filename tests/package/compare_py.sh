#!/usr/bin/env bash
# Google Benchmark's own compare.py takes two result files, and pairs every row of them.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

tool=/usr/share/benchmark/compare.py
[[ -f $tool ]] || skip "$tool (Debian's libbenchmark-tools) is not installed"
/usr/bin/python3 -c 'import scipy' || skip "python3-scipy is not installed"

for name in a b; do
  SLURMD_NODENAME=$name "$build_dir/bin/nodegauge" run --profile quick --out $name.json
done
/usr/bin/python3 -B $tool --no-color benchmarks a.json b.json | tee table

grep -o '"name": *"\(host\|storage\)/[^"]*' a.json | cut -d '"' -f 4 >names
expect '^host/' names
expect '^storage/' names
while read -r name; do
  expect "^$name +[-+][0-9]" table
done <names
