#!/usr/bin/env bash
# Rebuild the modules from their sources. Needs clang-19 and llvm-spirv-19.
# -fno-discard-value-names keeps the parameters' names, so that arguments can be passed by name.
set -euo pipefail
cd "$(dirname "$0")"
for source in *.cl variants/*.cl; do
  clang-19 -c -emit-llvm --target=spir64 -cl-std=CL2.0 -O2 -fno-discard-value-names "$source" -o - |
    llvm-spirv-19 --spirv-max-version=1.2 -o "${source%.cl}.spv"
done
