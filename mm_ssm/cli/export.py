"""Write a segmentor or classifier as ONNX, with its preprocessing, after checking it in onnxruntime."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', help="a run's folder, a checkpoint or a zoo name")
    parser.add_argument('--out', help='the .onnx file (default: named after the model, in this folder)')
    parser.add_argument('--config', help="the model's config, for a checkpoint that does not describe its model")
    parser.add_argument('--images', help='a file or folder to check the result on (default: generated images)')
    parser.add_argument(
        '--shape',
        type=int,
        nargs='+',
        metavar=('H', 'W'),
        help='take images of this size only (default: any size, where the test pipeline allows it)',
    )
    parser.add_argument('--force', action='store_true', help='replace --out if it exists')


def run(args: argparse.Namespace) -> None:
    from mm_ssm.export import export_onnx

    out = args.out or f'{Path(args.model).resolve().name.removesuffix(".pth")}.onnx'
    shape = args.shape * 2 if args.shape and len(args.shape) == 1 else args.shape
    done = export_onnx(args.model, out, config=args.config, shape=shape, images=args.images, force=args.force)
    print(f'Wrote {done.path} ({done.path.stat().st_size / 1e6:.1f} MB)')
    print(f'Input `images`: {done.input}. Outputs: `logits`, `labels`')
    print(f'onnxruntime against PyTorch on {done.agreement}')
