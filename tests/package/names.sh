#!/usr/bin/env bash
# Usage: names.sh COMPILER
#
# A name that measuring and judging share is spelt once, in lib/schema, and cannot be misspelt.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

compiler=$1
compiles() {
  printf '#include "schema/case_id.hpp"\nusing namespace nodegauge;\n%s\n' "$1" >try.cpp
  "$compiler" -std=c++20 -fsyntax-only -I"$source_dir/lib" -I"$source_dir/include" try.cpp 2>errors
}

compiles 'JudgedKey<double> a(evidence::throttled_thermal); CaseId b(family::step, {1});
          auto c = evidence::watts(1.5);' || fail "$(cat errors)"
for mistake in \
  'auto a = evidence::throttled_termal(0.5);' \
  'auto a = evidence::watts("hot");' \
  'constexpr NumberKey key{"throttled.termal", ""}; JudgedKey<double> a(key);' \
  'CaseId a(family::stpe, {1});' \
  'constexpr Family unlisted{.name = "scaling/stpe"}; CaseId a(unlisted, {1});'; do
  if compiles "$mistake"; then fail "this compiled: $mistake"; fi
done

suites='memcpy|compute|wake|scaling|storage|host|feed|network'
if grep -rnE --include='*pp' --exclude-dir=schema \
  -e "\"($suites)/[a-z_0-9{}]+[/\"]" -e '(evidence|params)(\["|\.set\(")' \
  "$source_dir/lib" "$source_dir/tools" | grep -vE '^[^ ]+ *//'; then
  fail "use the families and keys of lib/schema"
fi
