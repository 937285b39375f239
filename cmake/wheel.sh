#!/usr/bin/env bash
# Usage: wheel.sh FOLDER FILE...
#
# Completes the Python package that was installed in FOLDER: the libraries that it links, their
# licences and those of the packages that own each FILE, and the module's types.
# python/CMakeLists.txt sets STRIP, NM and PYTHON.
# shellcheck source=cmake/bundle.sh
source "$(dirname "$0")/bundle.sh"

root=$1 LIBDIR=lib
for file in "${@:2}"; do add_licence "$file"; done
programs=("$root"/bin/* "$root"/_core*.so)
add_libraries "${programs[@]}"
# A process can unwind through only one of these, and glibc brings its own.
rm -f "$root"/lib/libgcc_s.so*
# A wheel holds no links.
for link in "$root"/lib/*; do
  if [[ -L $link ]]; then mv "$(realpath "$link")" "$link"; fi
done
point_into_bundle "${programs[@]}" "$root"/lib/*

# The loader would take any library of the same name that PyTorch has loaded, however old. Two copies
# of libstdc++ under different names still share symbols, and crash. So both kinds of name change.
isolate() {
  local library name own file others=()
  for library in "$root"/lib/*; do
    [[ $library == */libnodegauge.so* ]] || others+=("$library")
  done
  "$NM" --dynamic --defined-only "${others[@]}" |
    awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); print $3, "nodegauge" $3 }' |
    sort -u >"$root/symbols"
  for file in "${programs[@]}" "$root"/lib/*; do
    patchelf --rename-dynamic-symbols "$root/symbols" "$file"
  done
  rm "$root/symbols"
  for library in "${others[@]}"; do
    name=${library##*/}
    own=${name/.so/-nodegauge.so}
    patchelf --set-soname "$own" "$library"
    mv "$library" "$root/lib/$own"
    for file in "${programs[@]}" "$root"/lib/*; do
      patchelf --replace-needed "$name" "$own" "$file"
    done
  done
}

if [[ $(patchelf --help 2>&1) == *--rename-dynamic-symbols* ]]; then
  isolate
else
  echo "wheel: with patchelf before 0.18, the package suits only this machine's libstdc++" >&2
fi

"$PYTHON" -B -m nanobind.stubgen --quiet --import "$root/.." --module nodegauge._core \
  --output-file "$root/_core.pyi"
