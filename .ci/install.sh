# shellcheck shell=bash disable=SC2154
# How .ci/run gets what its stages need. Each function does nothing if that is already there.

# Debian packages. Their services are not started: tests run their own.
need_packages() (
  missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  echo "installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
)

# The conda-forge environment that a file describes.
need_environment() {
  local folder
  folder=$(folder_for "$1")
  [[ ! -e $folder/complete ]] || return 0
  echo "installing $1"
  rm -rf "$folder"
  micromamba create --yes --prefix "$folder" --file "$1" >/dev/null
  touch "$folder/complete"
}

# Debian's kernel for the guest. It is unpacked and not installed, which would change how this
# machine boots.
need_kernel() (
  ! compgen -G "$NODEGAUGE_GUEST_KERNEL/lib/modules/*/modules.dep" >/dev/null || return 0
  mkdir -p "$NODEGAUGE_GUEST_KERNEL"
  cd "$NODEGAUGE_GUEST_KERNEL" || return
  apt-get update -qq
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
  apt-get download -qq "$package"
  dpkg-deb --extract "$package"_*.deb .
  rm "$package"_*.deb
  depmod --basedir . "${package#linux-image-}"
)
