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

# Debian's arm64 packages and all that they depend on, unpacked into $1. apt gets a state of its own
# there, so this machine's packages and architectures stay as they are.
need_arm_root() (
  root=$1
  shift
  [[ $(cat "$root/complete" 2>/dev/null) != "$*" ]] || return 0
  echo "unpacking for arm64: $*"
  rm -rf "$root"
  mkdir -p "$root"/apt/{lists,archives}/partial
  touch "$root/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
    -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "$@" >/dev/null
  for package in "$root"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  rm -r "$root/apt"
  find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfn "$root$(readlink "$link")" "$link"
  done
  echo "$*" >"$root/complete"
)
