"""Run `mm-ssm fit` for two minutes, on your data or on generated phantoms. Other flags are passed on to it."""

import argparse
import sys
import time
from pathlib import Path

from mm_ssm.cli import main
from mm_ssm.medical.phantoms import write_phantoms

PHANTOMS = 200
NOTICE = 'The data is generated lesion phantoms, not real scans. For your own: make demo DATA=folder'

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, help='folder of images and masks (default: generated phantoms)')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', time.strftime('demo_%Y%m%d_%H%M%S')))
    args, flags = parser.parse_known_args()
    data = args.data or args.work_dir / 'generated_phantoms'
    if args.data is None:
        print(NOTICE, flush=True)
        write_phantoms(data, PHANTOMS)
    code = main(['fit', str(data), '--out', str(args.work_dir / 'run'), '--minutes', '2', *flags])
    if args.data is None:
        print(NOTICE)
    sys.exit(code)
