#!/usr/bin/env bash
# Prints a folder with mmcv's wheel for the Python and torch on PATH, and compiles it if no checkout has done so yet.
# pip's and uv's caches do not know which torch a wheel was built for, and uv's starts over behind some mirrors.
set -euo pipefail

pin=$(grep '^mmcv==' "$(dirname "$0")/dev.txt")
key=$(python -c 'import importlib.metadata as m, sysconfig as s; print(m.version("torch"), s.get_config_var("SOABI"), sep="-")')
folder=${XDG_CACHE_HOME:-$HOME/.cache}/mm_ssm/${pin/==/-}-cpu-ops-torch-$key

if ! compgen -G "$folder/mmcv-*.whl" >/dev/null; then
    echo "Compiling $pin into $folder. This happens once and takes several minutes." >&2
    mkdir -p "$folder"
    partial=$(mktemp -d "$folder/partial.XXXXXX")
    trap 'rm -rf "$partial"' EXIT
    # mmcv compiles CUDA ops whenever it sees a GPU, with or without a matching nvcc.
    CUDA_VISIBLE_DEVICES= FORCE_CUDA=0 MMCV_WITH_OPS=1 python -m pip wheel "$pin" --wheel-dir "$partial" \
        --no-deps --no-cache-dir --no-build-isolation --use-pep517 >&2
    mv "$partial"/mmcv-*.whl "$folder"
fi
echo "$folder"
