"""Build mamba-ssm's scan, the GPU peer, for this card alone: its own setup builds nine architectures.

python -m benchmarks.build_mamba mamba_ssm-2.3.1.tar.gz SITE    # then put SITE on PYTHONPATH
"""

import argparse
import shutil
import tarfile
import tempfile
from pathlib import Path

from torch.utils.cpp_extension import load

# As in mamba-ssm's own build, so that the peer is as fast as its users have it.
NVCC_FLAGS = [
    '-O3',
    '--use_fast_math',
    '--expt-extended-lambda',
    *(f'-U__CUDA_NO_{kind}_{part}__' for kind in ('HALF', 'BFLOAT16') for part in ('OPERATORS', 'CONVERSIONS')),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('sdist', type=Path)
    parser.add_argument('site', type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, tarfile.open(arguments.sdist) as archive:
        archive.extractall(work, filter='data')
        (root,) = Path(work).iterdir()
        sources = [str(path) for path in (root / 'csrc/selective_scan').iterdir() if path.suffix in ('.cpp', '.cu')]
        built = load('selective_scan_cuda', sources, ['-O3'], NVCC_FLAGS, build_directory=work)
        shutil.copytree(root / 'mamba_ssm', arguments.site / 'mamba_ssm', dirs_exist_ok=True)
        shutil.copy(built.__file__, arguments.site)


if __name__ == '__main__':
    main()
