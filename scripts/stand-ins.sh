#!/usr/bin/env bash
# Run everything that stands in for hardware: stand-ins.sh DIR [PYTEST OPTION...]
# .ci/run has tests/stand_ins alone. This adds the tests of the cpu device for AArch64.
set -euo pipefail
export ANYSPV_STAND_INS
ANYSPV_STAND_INS=$(realpath -m "${1:?usage: stand-ins.sh DIR [PYTEST OPTION...]}")
cd "$(dirname "$0")/.."
bash scripts/install-stand-ins.sh "$ANYSPV_STAND_INS"

python -m pytest -q -n auto tests/stand_ins
"$ANYSPV_STAND_INS/bin/python-arm" -m pytest -q "${@:2}" tests/codegen/cpu tests/adapters/cpu tests/llvm/test_{arithmetic,groups,memory}.py
