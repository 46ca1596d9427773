#!/usr/bin/env bash
# Usage: mmcv_wheel.sh REQUIREMENTS
# Prints a folder with a wheel of the mmcv (or onedl-mmcv) that the file pins, for the Python and torch on PATH, and
# compiles it if no checkout has done so yet.
# pip's and uv's caches do not know which torch a wheel was built for, and uv's starts over behind some mirrors.
set -euo pipefail

pin=$(grep -E '^(onedl-)?mmcv==' "${1:-$(dirname "$0")/dev.txt}")
key=$(python -c 'import importlib.metadata as m, sysconfig as s; print(m.version("torch"), s.get_config_var("SOABI"), sep="-")')
folder=${XDG_CACHE_HOME:-$HOME/.cache}/mm_ssm/${pin/==/-}-cpu-ops-torch-$key

if ! compgen -G "$folder/*.whl" >/dev/null; then
    echo "Compiling $pin into $folder. This happens once and takes several minutes." >&2
    mkdir -p "$folder"
    partial=$(mktemp -d "$folder/partial.XXXXXX")
    trap 'rm -rf "$partial"' EXIT
    # Most of the time would go into parsing torch's headers again for each of some 80 small files.
    flags='-O2 -DNDEBUG -fPIC'
    headers=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/torch/include
    echo '#include <torch/types.h>' >"$partial/torch.hpp"
    c++ $flags -std=c++17 -I"$headers" -I"$headers/torch/csrc/api/include" "$partial/torch.hpp" -o "$partial/torch.hpp.gch"
    # mmcv compiles CUDA ops whenever it sees a GPU, with or without a matching nvcc.
    CFLAGS="$flags -include '$partial/torch.hpp'" CUDA_VISIBLE_DEVICES= FORCE_CUDA=0 MMCV_WITH_OPS=1 \
        python -m pip wheel "$pin" --wheel-dir "$partial" --no-deps --no-cache-dir --no-build-isolation --use-pep517 >&2
    mv "$partial"/*.whl "$folder"
fi
echo "$folder"
