#!/usr/bin/env bash
# Rebuild every module here. Needs clang-19, llvm-spirv-19, and spirv-as and spirv-link of SPIRV-Tools 2026.3.
set -euo pipefail
cd "$(dirname "$0")"
opencl() { clang-19 -c -emit-llvm --target=spir64 -cl-std=CL2.0 -O2 "$@" -o -; }

for source in sources/*/*.spvasm; do
  module=${source#sources/}
  spirv-as --target-env "spv$(sed -n 's/^; Version: //p' "$source")" "$source" -o "${module%.spvasm}.spv"
done
spirv-as --target-env spv1.0 sources/modules/version_1_6.spvasm -o refused/truncated.spv
truncate -s 520 refused/truncated.spv

(cd ../yardstick/kernels && opencl -g -fdebug-compilation-dir=. saxpy.cl) | llvm-spirv-19 -o modules/debug_info.spv

cd variants
tag=1
for name in base avx2 nvidia; do
  opencl "-DTAG=$tag" tagged.cl | llvm-spirv-19 --spirv-max-version=1.0 -o "$name.spv"
  tag=$((tag + 1))
done
spirv-link --fnvar-targets targets.csv --fnvar-architectures architectures.csv --fnvar-capabilities \
  base.spv avx2.spv nvidia.spv -o linked.spv
cp linked.spv ../modules/function_variants.spv
