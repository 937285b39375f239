#!/usr/bin/env bash
# Which way build.sh takes to its dependencies, on machines made of mock tools.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

mkdir tools
for tool in awk bash cat cut dirname env id ls mkdir nproc realpath rm rmdir sed touch tr uname; do
  ln -s "$(command -v $tool)" tools/
done
mock() {
  printf '#!%s\n%s\n' "$BASH" "$(cat)" >"$1"
  chmod +x "$1"
}

# The machine has libraries, and CUDA, if it has a file of that name. An environment has both.
mock tools/cmake <<'END'
if [[ $* == *cmake/probe* && ! -d ${CMAKE_PREFIX_PATH-}/conda-meta ]]; then
  [[ -e libraries ]] || { printf 'CMake Error at x:\n  No fmt\n  here.\nCall Stack\n' && exit 1; }
  [[ -e cuda || $* != *CUDA=ON* ]] || { echo 'CMake Error: no CUDA' && exit 1; }
elif [[ $* == *--preset* && ! -e cuda && -z ${CMAKE_PREFIX_PATH-} ]]; then
  echo '-- nodegauge: building WITHOUT GPU support'
fi
END
mock micromamba <<'END'
echo "micromamba $*" >>downloads
[[ ! -e offline ]] && mkdir -p "$5/conda-meta"
END
mock tools/apt-get <<'END'
echo "apt-get $*" >>downloads
[[ $1 != install ]] || touch libraries
END

# machine NAME HAS...: moves to a new machine.
machine() {
  mkdir -p "$work/$1/bin" "$work/$1/build/bin"
  cd "$work/$1"
  touch downloads "${@:2}"
  if [[ -e micromamba ]]; then ln -s "$work/micromamba" bin/; fi
  mock build/bin/nodegauge <<<'printf "[%s]" "$@"'
}

# try STATUS ARG...
try() {
  local status=0
  env -i PATH="$PWD/bin:$work/tools" "$source_dir/build.sh" --build-dir build "${@:2}" >out 2>err ||
    status=$?
  ((status == $1)) || fail "build.sh ${*:2} gave $status in $PWD: $(cat err)"
}

downloads_nothing() {
  : >downloads
  try "$@"
  [[ ! -s downloads ]] || fail "it downloaded in $PWD: $(cat downloads)"
}

machine modules libraries cuda micromamba
downloads_nothing 0 --prefix deps run --path "a b"
expect '^\[run\]\[--profile\]\[quick\]\[--path\]\[a b\]$' out
try 0 --prefix deps run --profile=full
expect '^\[run\]\[--profile=full\]$' out

machine login libraries micromamba
try 0 --prefix "my deps"
expect "conda-forge.* $PWD/my deps" err
expect '^micromamba create .* cuda-nvcc .* libxml2-devel nlohmann_json ' downloads
downloads_nothing 0
expect "using the environment in $PWD/my deps" err
downloads_nothing 0 --deps system
expect 'WITHOUT GPU support' err

machine offline libraries micromamba offline
try 0 --prefix deps
expect 'WITHOUT GPU support' err

machine bare
downloads_nothing 2 --prefix deps --deps system
expect '^build.sh: No fmt here \(see ' err
downloads_nothing 2 --prefix deps --deps conda
if ((EUID == 0)); then
  try 0 --prefix deps
  expect '^apt-get install .* libhwloc-dev' downloads
  downloads_nothing 0 --prefix deps
  expect 'WITHOUT GPU support' err
else
  downloads_nothing 2 --prefix deps
  expect 'have root run: apt-get install' err
fi

machine occupied micromamba
mkdir deps
touch deps/thesis
downloads_nothing 2 --prefix deps
[[ -e deps/thesis ]] || fail "a user's file was removed"

for mistake in bogus --prefix '--jobs 0' '--deps pip' 'package now' install exec; do
  # shellcheck disable=SC2086
  downloads_nothing 2 $mistake
  (($(wc -l <err) == 1)) || fail "'$mistake' did not get one line: $(cat err)"
done
