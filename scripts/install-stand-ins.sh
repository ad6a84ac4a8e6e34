#!/usr/bin/env bash
# Unpack what stands in for hardware into DIR, on Debian for x86-64 (about 2 GB): install-stand-ins.sh DIR
# Nothing is installed in the system, but rusticl needs its libclc-15. tests/stand_ins finds DIR in ANYSPV_STAND_INS.
set -euo pipefail
dir=$(realpath -m "${1:?usage: install-stand-ins.sh DIR}")
project=$(realpath "$(dirname "$0")/..")
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)

# unpack FOLDER RELEASE ARCHITECTURE PACKAGE...: with all that they depend on
unpack() {
  local root=$dir/$1 state=$dir/apt/$1
  [ -e "$root/whole" ] && return
  mkdir -p "$root" "$state"/{lists,archives}/partial
  touch "$state/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$state/sources.list"
  local apt=(apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Debug::NoLocking=1
    -o "APT::Architecture=$3" -o "APT::Architectures=$3" -o "APT::Sandbox::User=$(id -un)" -o Dir::Etc::Parts=/dev/null)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${@:4}"
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$root"; done
  [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
  rm -r "$state"
  touch "$root/whole"
}

unpack mesa trixie amd64 mesa-opencl-icd mesa-vulkan-drivers mesa-drm-shim libvulkan1 spirv-cross qemu-user &
mesa=$!
unpack intel bookworm amd64 intel-opencl-icd
unpack arm trixie arm64 python3 libstdc++6 ocl-icd-libopencl1

# anyspv for AArch64. Its clang stays this machine's: only its output matters, and emulation would make it slow.
site=$dir/arm/site
mapfile -t needed < <(python - "$project/pyproject.toml" <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    print(*(name for name in tomllib.load(file)["project"]["dependencies"] if not name.startswith("ziglang")), sep="\n")
END
)
pip install -qq --no-warn-conflicts --upgrade --target "$site" --only-binary :all: --python-version 3.13 \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --platform manylinux_2_34_aarch64 \
  "${needed[@]}" pytest hypothesis mpmath filecheck
ln -sfn "$(python -c 'import ziglang; print(ziglang.__path__[0])')" "$site/ziglang"
wait "$mesa"

# Programs that need Debian 13's C library run through its loader.
libraries=$dir/mesa/usr/lib/x86_64-linux-gnu
mkdir -p "$dir/bin"
program() { printf '#!/bin/sh\nexec %s "$@"\n' "${*:2}" >"$dir/bin/$1" && chmod +x "$dir/bin/$1"; }
newer="$libraries/ld-linux-x86-64.so.2 --library-path $libraries"
# A virtual environment with this one's packages, so that the processes it starts are the same program.
python -c 'import os, sys; print("home =", os.path.dirname(os.path.realpath(sys.executable)))' >"$dir/pyvenv.cfg"
ln -sfn "$(python -c 'import sys; print(sys.prefix)')/lib" "$dir/lib"
program python-newer "$newer --argv0 $dir/bin/python-newer \${SHIM:+--preload $libraries/\$SHIM} $(command -v python)"
program spirv-cross "$newer $dir/mesa/usr/bin/spirv-cross"
program ocloc "env LD_LIBRARY_PATH=$dir/intel/usr/lib/x86_64-linux-gnu $dir/intel/usr/bin/ocloc"
program arm "$dir/mesa/usr/bin/qemu-aarch64 -L $dir/arm"
mkdir -p "$dir/arm/usr/lib/python3/dist-packages"
printf '%s\n' "$site" "$dir/arm/project/src" >"$dir/arm/usr/lib/python3/dist-packages/anyspv.pth"
program ../arm/usr/bin/python-arm "$dir/bin/arm -0 $dir/arm/usr/bin/python-arm $dir/arm/usr/bin/python3"
ln -sf ../arm/usr/bin/python-arm "$dir/bin"

mkdir -p "$dir/arm/project"
rm -rf "$dir/arm/project/"{src,native}
cp -r "$project/src" "$project/native" "$dir/arm/project"
"$dir/bin/python-arm" "$dir/arm/project/native/build.py"
