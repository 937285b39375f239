#!/usr/bin/env bash
# Usage, in a build folder: tarball.sh NAME FILE... -- PROGRAM...
#
# Packs an installation, and each PROGRAM under libexec/, as NAME.tar.gz, with every library
# that they link but glibc's. The licences of those libraries go with them, and so do those of the
# packages that own each FILE. Tarballs.cmake sets CMAKE, STRIP, OBJDUMP and LIBDIR.
# shellcheck source=cmake/bundle.sh
source "$(dirname "$0")/bundle.sh"

name=$1
shift
root=$PWD/package/$name
rm -rf "$root" "$name.tar.gz"
DESTDIR='' "$CMAKE" --install . --prefix "$root" >/dev/null
# A linker finds the library's own dependencies beside it, and not where they were on this machine.
sed -i '/INTERFACE_LINK_OPTIONS/d' "$root/$LIBDIR/cmake/nodegauge/nodegaugeTargets.cmake"
while (($# > 0)); do
  file=$1
  shift
  [[ $file != -- ]] || break
  add_licence "$file"
done
if (($# > 0)); then install -D -t "$root/libexec" "$@"; fi

programs=("$root"/bin/* "$root"/libexec/*)
add_libraries "${programs[@]}"
# A user's compiler may bring an older libstdc++ than the library needs.
cat >>"$root/$LIBDIR/cmake/nodegauge/nodegaugeTargets.cmake" <<'END'
get_filename_component(_nodegauge_lib "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
file(GLOB _nodegauge_runtime "${_nodegauge_lib}/libstdc++.so.6")
target_link_libraries(nodegauge::nodegauge INTERFACE ${_nodegauge_runtime})
END

libraries=("$root/$LIBDIR"/*.so*)
point_into_bundle "${programs[@]}" "${libraries[@]}"

glibc=$("$OBJDUMP" -p "${programs[@]}" "${libraries[@]}" | grep -o 'GLIBC_[0-9][0-9.]*' | sort -V | tail -n 1)
tar --create --directory package --sort=name --owner=0 --group=0 --numeric-owner "$name" |
  gzip -9 -n >"$root.tar.gz"
mv "$root.tar.gz" .
rm -rf "$root"
echo "$PWD/$name.tar.gz: $(numfmt --to=si --suffix=B "$(stat -c %s "$name.tar.gz")"), for glibc ${glibc#GLIBC_} or later"
