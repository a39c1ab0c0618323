# What the run, build and lint scripts share. Source it from bash.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# What Portable needs, and what configuring the tests, examples and benchmarks needs besides.
base_packages=(g++ meson ninja-build pkg-config ccache libpng-dev libjpeg-dev libffi-dev doctest-dev)
# What the other compiled backends need too.
build_packages=("${base_packages[@]}" lld-22 llvm-22-dev libmlir-22-dev zlib1g-dev libzstd-dev libvulkan-dev)
# Programs and libraries that some tests use. Mesa brings an older LLVM, which one test runs beside.
test_packages=(mlir-22-tools gdb clang-22 cmake libtbb-dev qemu-user git dpkg-dev libopencv-core-dev libeigen3-dev
  libdlpack-dev mesa-vulkan-drivers vulkan-validationlayers spirv-tools libopenmpi-dev openmpi-bin)
# For std::mdspan. Only CI installs it, since it displaces any other version of libc++.
[[ ${CI:-} != true ]] || test_packages+=(libc++-22-dev libc++abi-22-dev)
[[ $(uname -m) == aarch64 ]] || test_packages+=(g++-aarch64-linux-gnu)

# usage: install_packages PACKAGE...
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2; return 1; }
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || echo "Could not refresh the package lists; trying with the present ones" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# usage: configure DIRECTORY [MESON_OPTION...]
# Meson finds ccache by itself. CC and CXX choose the compiler of a new directory.
configure() {
  local directory=$1 werror=false lld=/usr/lib/llvm-22/bin
  shift
  [[ ${CI:-} == true ]] && werror=true
  local options=(-Dtests=true -Dcpu=enabled -Dwerror=$werror "$@")
  if [[ -f $directory/build.ninja ]]; then
    meson configure "$directory" "${options[@]}"
  else
    local link_flags=${LDFLAGS:-}
    [[ -x $lld/ld.lld ]] && link_flags="-B$lld -fuse-ld=lld $link_flags"
    LDFLAGS=$link_flags meson setup "$directory" "$root" "${options[@]}"
  fi
}
