"""Write the label maps of a token-labeling config with any mmpretrain classifier. Run it again to resume."""

import argparse
import sys

from mmengine.config import DictAction

from mm_ssm.cli.main import report_mistakes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help='the config to be trained, which names the images and the folder of maps')
    parser.add_argument('teacher', help="the teacher's config file, or its name in mmpretrain.list_models()")
    parser.add_argument('checkpoint', help="the teacher's weights: a file, a URL or a run's folder")
    parser.add_argument(
        '--cfg-options', nargs='+', action=DictAction, metavar='KEY=VALUE', help='as for training CONFIG'
    )
    parser.add_argument('--out', help="folder for the maps (default: that of the config's WithLabelMap)")
    parser.add_argument('--size', type=int, help='pixels a side that the teacher sees (default: its test size)')
    parser.add_argument('--windows', action='store_true', help='classify 7 x 7 windows, even where one pass would do')
    parser.add_argument('--batch-size', type=int, default=32, help='images a step (default: 32)')
    parser.add_argument('--workers', type=int, default=0, help='processes that read images (default: none)')
    parser.add_argument('--device', help='default: the GPU, if there is one')
    args = parser.parse_args()
    if args.batch_size < 1 or args.workers < 0 or (args.size is not None and args.size < 1):
        parser.error('--size and --batch-size must be at least 1, and --workers at least 0')
    return args


def run(args: argparse.Namespace) -> None:
    from mmengine.device import get_device

    from mm_ssm.classification import load_teacher, write_label_maps
    from mm_ssm.engine import load_config

    cfg = load_config(args.config, args.cfg_options)
    teacher = load_teacher(args.teacher, args.checkpoint, args.device or get_device())
    print(write_label_maps(cfg, teacher, args.out, args.size, args.windows, args.batch_size, args.workers))


if __name__ == '__main__':
    sys.exit(report_mistakes(lambda: run(parse_arguments())))
