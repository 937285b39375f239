# shellcheck shell=bash disable=SC2154
# Makes the installation in $root self-contained. For tarball.sh and wheel.sh.
set -euo pipefail
shopt -s nullglob

fail() {
  echo "bundle: $*" >&2
  exit 2
}

# These belong to the machine's own loader. The NVIDIA driver and NCCL are never linked.
is_glibc() { [[ $1 =~ ^(ld-linux.*|ld64|lib(c|m|mvec|dl|rt|pthread|resolv|util|anl))\.so ]]; }

json_field() { sed -n "s/^ *\"$1\": \"\(.*\)\",\?\$/\1/p" "$2" | head -n 1; }

# Sets `package`, `terms` and `texts` for a file in a conda environment.
conda_licence() {
  local prefix=$1 record cache text
  until [[ -z $prefix || -d $prefix/conda-meta ]]; do prefix=${prefix%/*}; done
  [[ -n $prefix ]] || return 1
  record=$(grep -lF "\"${1#"$prefix"/}\"" "$prefix"/conda-meta/*.json | head -n 1) || return 1
  package=$(basename "$record" .json)
  terms=$(json_field license "$record")
  cache=$(json_field extracted_package_dir "$record")
  texts=("$cache"/info/licenses/*)
  while read -r text; do
    texts+=("$prefix/$text")
  done < <(grep -o '"share/licenses/[^"]*"' "$record" | tr -d '"' | sort -u)
}

distribution_licence() {
  terms="as in its folder"
  if package=$(dpkg-query --search "$1" "${1#/usr}" 2>/dev/null | head -n 1); [[ -n $package ]]; then
    package=${package%%:*}
    texts=("/usr/share/doc/$package/copyright")
  elif package=$(rpm --query --file "$1" 2>/dev/null); then
    mapfile -t texts < <(rpm --query --licensefiles "$package")
  else
    return 1
  fi
}

add_licence() {
  local file package terms texts=() text licences=$root/share/licenses
  file=$(realpath "$1")
  if ! conda_licence "$file" && ! distribution_licence "$file"; then
    package=$(basename "$file") terms=unknown
  fi
  [[ ! -d $licences/$package ]] || return 0
  # GCC's libraries ship their exception without the licence that it is an exception to.
  if [[ $terms == GPL-3* ]]; then
    texts+=(/usr/share/common-licenses/GPL-3 /usr/share/licenses/libgcc/COPYING3)
  fi
  mkdir -p "$licences/$package"
  for text in "${texts[@]}"; do
    if [[ -e $text ]]; then cp -RL "$text" "$licences/$package/"; fi
  done
  echo "$package: $terms" >>"$licences/INDEX"
  if [[ -z $(ls "$licences/$package") ]]; then
    echo "bundle: no licence text was found for $package; add it before passing this on" >&2
  fi
}

# Copies in every library that the files link but glibc's, each with its licence.
add_libraries() {
  local linked soname path
  linked=$(ldd "$@" | sed -n 's/^\t\(.*\) => \(.*\)/\1 \2/p' | sed 's/ (0x.*//' | sort -u)
  while read -r soname path; do
    [[ $path != "not found" ]] || fail "$soname was not found"
    if is_glibc "$soname" || [[ -e $root/$LIBDIR/$soname ]]; then continue; fi
    install "$path" "$root/$LIBDIR/$soname"
    add_licence "$path"
  done <<<"$linked"
}

# RPATH, unlike the RUNPATH of a build, wins over LD_LIBRARY_PATH: a site's modules may put an older
# libstdc++ there. The driver is not in the bundle, so that variable still finds it.
point_into_bundle() {
  local file
  for file in "$@"; do
    [[ ! -L $file ]] || continue
    "$STRIP" --strip-unneeded "$file"
    patchelf --remove-rpath "$file"
    patchelf --force-rpath --set-rpath \
      "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$root/$LIBDIR")" "$file"
  done
}

command -v patchelf >/dev/null || fail "patchelf is not installed"
