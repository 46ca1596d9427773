#!/usr/bin/env bash
# Set GPUS, GPUS_PER_NODE, CPUS_PER_TASK, SRUN_ARGS and MASTER_PORT as needed, and GRES=none for a job on CPUs.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 PARTITION JOB_NAME CONFIG [WORK_DIR] [flags of train.py]" >&2; exit 2; }
tools=$(dirname "$0")
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
# mmdet's and mmpretrain's scripts take the work folder here, and mmseg's does not.
[[ $# -lt 4 || $4 == -* ]] || set -- "${@:1:3}" --work-dir "${@:4}"

# shellcheck disable=SC2086  # SRUN_ARGS holds several words
PYTHONPATH="$tools/..${PYTHONPATH:+:$PYTHONPATH}" exec srun --partition="$1" --job-name="$2" \
    --gres="${GRES:-gpu:$per_node}" --ntasks="$gpus" --ntasks-per-node="$per_node" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "${PYTHON:-python}" -u "$tools/train.py" "$3" --launcher slurm "${@:4}"
