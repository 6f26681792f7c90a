#!/usr/bin/env bash
# On a machine with a GPU: the timings first, while it is otherwise idle, and then the tests.
# Usage: benchmarks/gpu.sh [--catalog FILE --survey FILE]
set -uo pipefail
cd "$(dirname "$0")/.."

python -c "import jax; print(jax.devices('gpu'))" || exit
python benchmarks/speed.py likelihood batch repeated_fit "$@"
python -m pytest -n "$(($(nproc) / 2))"
