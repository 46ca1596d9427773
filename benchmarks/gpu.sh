#!/usr/bin/env bash
# Tests and timings on a GPU host: bash benchmarks/gpu.sh RESULTS [tests] [ops] [models] [train]
# The host needs torch, Triton, Numba, timm and pytest with hypothesis and xdist; no network, mmcv or mmseg.
#   WHEELS    a folder with wheels of mmengine and its needs, and mamba-ssm's source archive (docs/performance.md)
#   SITE      where those are installed and built; one that is kept spares the build next time
#   DATA      a folder of images and masks for `train`, which is skipped without it
#   REHEARSE  set to run on the CPU at toy sizes
set -euo pipefail

mkdir -p "${1:?name a folder for the results}"
results=$(realpath "$1")
shift
root=$(realpath "$(dirname "$0")/..")
python=${PYTHON:-python3}
site=${SITE:-$root/work_dirs/site}
export PYTHONUNBUFFERED=1 PYTHONPATH=$root:$site${PYTHONPATH:+:$PYTHONPATH}

if [[ -n ${WHEELS:-} ]]; then
    "$python" -m pip install --quiet --no-index --no-deps --upgrade --target "$site" "$WHEELS"/*.whl
    if [[ -z ${REHEARSE:-} && ! -f $site/selective_scan_cuda.so ]]; then
        "$python" -m benchmarks.build_mamba "$WHEELS"/mamba_ssm-*.tar.gz "$site"
    fi
fi

if [[ -n ${REHEARSE:-} ]]; then
    select=(-k 'triton and test_half_precision and bf16' -n 0)
    run=(--device cpu --toy --seconds 0)
    train=(--device cpu --arch tiny --size 32 --steps 2)
else
    "$python" -c 'import torch; torch.cuda.init()'  # or every GPU test would skip, and pass
    select=(-k cuda -n auto --maxprocesses 12)
    run=(--device cuda)
    train=(--device cuda)
fi

part() {
    case $1 in
        tests) OMP_NUM_THREADS=1 "$python" -m pytest -q -rfEs --tb=short "${select[@]}" "$root"/tests/{ops,backbones} ;;
        ops) "$python" -m benchmarks.run "${run[@]}" --only '^(scan|affinity|spectral)' --out "$results/ops.csv" ;;
        models) "$python" -m benchmarks.run "${run[@]}" --only 'inference|training|gradients' --out "$results/models.csv" ;;
        train) [[ -z ${DATA:-} ]] || "$python" -m benchmarks.train "$DATA" "${train[@]}" --test ;;
        *) echo "no part is named $1" >&2 && return 2 ;;
    esac
}

(($#)) || set -- tests ops models train
failed=0
for name; do
    # GPU time is scarce, so one failure does not stop the other parts.
    part "$name" 2>&1 | tee "$results/$name.log" || failed=1
done
exit $failed
