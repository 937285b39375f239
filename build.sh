#!/usr/bin/env bash
# Gets what nodegauge needs, builds it, and runs, tests or packs it. What this script itself has to
# say goes to standard error, so standard output is the command's alone.
set -euo pipefail

usage() {
  cat <<'END'
Usage: ./build.sh [OPTION]... [COMMAND]

Commands (with none, it only builds; the programs land in build/bin):
  run [ARG]...     nodegauge run --profile quick ARG...
  test [ARG]...    the tests that need no root; each ARG goes to ctest
  package          a relocatable build/nodegauge-*.tar.gz
  package-tests    the same with the tests for a real GPU, as build/gpu-tests-*.tar.gz
  wheel            the Python package, as build/nodegauge-*.whl
  install DIR      the programs, library, headers and CMake package, under DIR
  exec CMD...      CMD with the compiler and libraries of this build; it builds nothing

Options:
  --deps WAY       where dependencies come from (default: auto, the first that is complete)
                     system        what is installed, or loaded as modules; downloads nothing
                     conda         a conda-forge environment; needs no root
                     distribution  apt or dnf packages; needs root or sudo, and brings no CUDA
                     rootless      as auto, but never distribution
  --prefix DIR     where the conda-forge environment is, or goes (default: .deps); remembered
  --build-dir DIR  where to build (default: build)
  --preset NAME    one of CMakePresets.json (default: default)
  --jobs N         compilers at once (default: this job's CPUs, at most 8)
  -DNAME=VALUE     goes to cmake

Example: ./build.sh --prefix /scratch/$USER/nodegauge-deps run --path /scratch/$USER
END
}

say() { echo "build.sh: $*" >&2; }
have() { command -v "$1" >/dev/null; }
fail() {
  say "$*"
  exit 2
}

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build_dir='' prefix='' deps=auto preset=default action=build tests=OFF cuda=ON
jobs=$(($(nproc) < 8 ? $(nproc) : 8)) # A login node is shared.
definitions=() arguments=()

parse() {
  while (($# > 0)); do
    case $1 in
      -h | --help) usage && exit ;;
      -D?*) definitions+=("$1") && shift ;;
      --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --deps | --prefix | --build-dir | --preset | --jobs)
        [[ -n ${2-} ]] || fail "$1 needs a value"
        local name=${1#--}
        printf -v "${name/-/_}" %s "$2"
        shift 2
        ;;
      run | test | package | package-tests | wheel | install | exec)
        action=$1 arguments=("${@:2}")
        break
        ;;
      *) fail "'$1' is not a command or an option; see ./build.sh --help" ;;
    esac
  done
  [[ $deps =~ ^(auto|system|conda|distribution|rootless)$ ]] ||
    fail "--deps is auto, system, conda, distribution or rootless, not '$deps'"
  [[ $jobs =~ ^[1-9][0-9]*$ ]] || fail "--jobs is a number from 1 up, not '$jobs'"
  case $action:${#arguments[@]} in
    package*:[1-9]* | wheel:[1-9]*) fail "$action takes no arguments; options go before it" ;;
    install:1 | exec:[1-9]*) ;;
    install:*) fail "install takes one folder" ;;
    exec:*) fail "exec needs a command" ;;
  esac
  if [[ $action == *test* ]]; then tests=ON; fi
  if [[ $preset == no-cuda || ${definitions[*]-} == *NODEGAUGE_CUDA=OFF* ]]; then cuda=OFF; fi
  if [[ -z $build_dir ]]; then build_dir=$source_dir/build-$preset; fi
  build_dir=$(realpath -m -- "${build_dir/%\/build-default//build}")
  mkdir -p "$build_dir" 2>/dev/null || fail "cannot make the build folder $build_dir"
  if [[ -z $prefix ]]; then prefix=$(cat "$build_dir/deps-prefix" 2>/dev/null) || true; fi
  prefix=$(realpath -m -- "${prefix:-$source_dir/.deps}")
}

# Whether nodegauge can be built as things stand. $1 is ON if that includes GPU support.
complete_with() {
  local log=$build_dir/probe.log
  if ! have cmake; then
    echo "CMake Error: cmake was not found" >"$log"
    return 1
  fi
  rm -rf "$build_dir/probe"
  cmake -S "$source_dir/cmake/probe" -B "$build_dir/probe" "${definitions[@]}" \
    -DNODEGAUGE_CUDA="$1" -DNODEGAUGE_TESTS=$tests >"$log" 2>&1
}

# The first error of the last `complete_with`, as one line.
lacking() {
  awk '/^CMake Error:/ { sub(/^CMake Error: /, ""); print; exit }
       /^CMake Error at/ { found = 1; next }
       found { if (!NF || /^Call Stack/) exit; print }' "$build_dir/probe.log" |
    tr -s ' \n' ' ' | sed 's/^ //; s/^nodegauge: //; s/[.: ]*$//' | cut -c 1-200
}

use_conda() {
  # A site's modules would mix their own headers and libraries in.
  unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH \
    LD_RUN_PATH CUDA_HOME CUDA_PATH NCCL_HOME
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  CXX=$prefix/bin/$(uname -m)-conda-linux-gnu-g++
  export CXX
  # An older libstdc++ in there would win over the environment's. The driver may be in there too.
  if [[ -n ${LD_LIBRARY_PATH-} ]]; then export LD_LIBRARY_PATH=$prefix/lib:$LD_LIBRARY_PATH; fi
}

conda_is_ready() { [[ -d $prefix/conda-meta ]] && (use_conda && complete_with "$cuda"); }

conda_tool() { command -v micromamba || command -v mamba || command -v conda; }

# Usage: install_packages PREFIX FILE SIZE
install_packages() {
  local prefix=$1 tool verb=create packages
  tool=$(conda_tool) || fail "none of micromamba, mamba and conda is on the path"
  if [[ -d $prefix/conda-meta ]]; then
    verb=install
  elif [[ -e $prefix && -n $(ls -A "$prefix") ]]; then
    fail "$prefix is neither empty nor a conda environment; choose another with --prefix"
  elif [[ -d $prefix ]]; then
    rmdir "$prefix" || fail "cannot make an environment at $prefix itself; name a folder in it"
  fi
  # The three tools agree on how to take a list of packages, but not a file.
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^ *- *\([^ ]*\).*/\1/p' "$source_dir/$2")
  say "downloading from conda-forge with ${tool##*/}, to take about $3 in $prefix"
  say "(--prefix names another place): ${packages[*]}"
  "$tool" $verb --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
}

install_conda() { install_packages "$prefix" environment.yml "2 GB" && conda_is_ready; }

install_distribution() {
  local command sudo=()
  if have apt-get; then
    command=(apt-get install --yes --no-install-recommends g++ cmake make ninja-build pkg-config
      patchelf libbenchmark-dev libcli11-dev libfmt-dev libgmock-dev libgtest-dev libhwloc-dev
      libibverbs-dev libsimdjson-dev liburing-dev libxml2-dev nlohmann-json3-dev)
  elif have dnf; then
    command=(dnf install --assumeyes gcc-c++ cmake make ninja-build pkgconf-pkg-config patchelf
      google-benchmark-devel cli11-devel fmt-devel gmock-devel gtest-devel hwloc-devel
      rdma-core-devel simdjson-devel liburing-devel libxml2-devel json-devel)
  else
    fail "there is neither apt-get nor dnf here; put micromamba on the path, which needs no root"
  fi
  if ((EUID != 0)); then
    # Only those who belong to an administrators' group are asked: sites log failed uses of sudo.
    if ! have sudo || ! [[ " $(id -Gn) " =~ \ (sudo|wheel|admin)\  ]]; then
      fail "put micromamba on the path, which needs no root, or have root run: ${command[*]}"
    fi
    sudo=(sudo)
  fi
  say "installing the distribution's packages for the whole machine: ${command[*]}"
  if have apt-get; then "${sudo[@]}" apt-get update >&2 || true; fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive "${command[@]}" >&2 ||
    fail "the packages could not be installed"
}

# Sets `way` to conda or system, after installing whatever that takes.
find_dependencies() {
  way=conda
  if [[ $deps =~ auto|rootless|conda ]] && conda_is_ready; then return; fi
  if [[ $deps == conda ]]; then
    install_conda || fail "the environment in $prefix could not be set up"
    return
  fi
  if [[ $deps =~ auto|rootless ]] && conda_tool >/dev/null; then
    if complete_with "$cuda"; then
      way=system
      return
    fi
    say "what is installed is not enough: $(lacking)"
    if install_conda; then return; fi
    say "the environment in $prefix could not be set up; --deps system does not try it again"
  fi
  way=system
  if complete_with OFF; then return; fi
  if [[ ! $deps =~ system|rootless ]]; then
    say "what is installed is not enough: $(lacking)"
    install_distribution
    if complete_with OFF; then return; fi
  fi
  fail "$(lacking) (see $build_dir/probe.log)"
}

configure() {
  local options=(-DNODEGAUGE_TESTS="$tests") toolchain="$way ${CXX-} $CMAKE_GENERATOR"
  # CMake keeps the libraries that it once found, which must not outlive a change of toolchain.
  if [[ $(cat "$build_dir/toolchain" 2>/dev/null) != "$toolchain" ]]; then options+=(--fresh); fi
  if ! cmake -S "$source_dir" -B "$build_dir" --preset "$preset" "${options[@]}" \
    "${definitions[@]}" >"$build_dir/configure.log" 2>&1; then
    cat "$build_dir/configure.log" >&2
    fail "cmake could not configure the build"
  fi
  echo "$toolchain" >"$build_dir/toolchain"
}

build() {
  cmake --build "$build_dir" --parallel "$jobs" --target "$1" >&2 || fail "the build failed"
  sed -n 's/^-- nodegauge: /build.sh: /p' "$build_dir/configure.log" >&2
}

make_wheel() {
  local python=python3 tools='import nanobind, pip, scikit_build_core'
  if ! "$python" -c "$tools" 2>/dev/null; then
    python=$prefix-wheel/bin/python
    "$python" -c "$tools" 2>/dev/null ||
      install_packages "$prefix-wheel" python/environment.yml "300 MB" ||
      fail "a wheel needs a Python with pip, nanobind and scikit-build-core"
  fi
  rm -f "$build_dir"/nodegauge-*.whl
  CMAKE_ARGS=${definitions[*]-} CMAKE_BUILD_PARALLEL_LEVEL=$jobs "$python" -m pip wheel --verbose \
    --no-build-isolation --no-deps --no-index --config-settings "build-dir=$build_dir-wheel" \
    --wheel-dir "$build_dir" "$source_dir" >&2 || fail "the wheel could not be built"
  say "the wheel is $(echo "$build_dir"/nodegauge-*.whl)"
}

parse "$@"
find_dependencies
if [[ $way == conda ]]; then
  say "using the environment in $prefix"
  echo "$prefix" >"$build_dir/deps-prefix"
  use_conda
else
  say "using the compiler and libraries that are installed"
fi
if have ninja; then export CMAKE_GENERATOR=Ninja; else export CMAKE_GENERATOR="Unix Makefiles"; fi
export NODEGAUGE_DEPS=$way
if [[ $action == exec ]]; then exec "${arguments[@]}"; fi
if [[ $action == wheel ]]; then make_wheel && exit; fi

configure
case $action in
  build)
    build nodegauge-programs
    say "the programs are in $build_dir/bin"
    ;;
  run)
    build nodegauge-programs
    [[ " ${arguments[*]-}" == *" --profile"* ]] ||
      arguments=(--profile quick "${arguments[@]}")
    exec "$build_dir/bin/nodegauge" run "${arguments[@]}"
    ;;
  test)
    build all
    exec ctest --test-dir "$build_dir" --label-regex '^(core|gpu)$' --output-on-failure \
      --no-tests=error --parallel "$jobs" "${arguments[@]}"
    ;;
  package) build tarball ;;
  package-tests) build gpu-tests-tarball ;;
  install)
    build nodegauge-programs
    cmake --install "$build_dir" --prefix "$(realpath -m -- "${arguments[0]}")" >&2
    ;;
esac
