"""The scores of `mm-ssm score`, for mmseg."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from mm_ssm.medical import DataError, Reading, Scan, Source, is_prediction, overlap_counts, read_scan
from mm_ssm.medical.report import check_report_folder, write_report
from mm_ssm.medical.scoring import CaseScore, Scores, score_case
from mm_ssm.medical.scoring.case import MEASURES, TOLERANCE, check_tolerance

INFO_KEYS = ('img_path', 'seg_map_path', 'case_id', 'case_name', 'case_stem', 'case_files', 'num_slices', 'spacing')


@dataclass(frozen=True)
class _Slice:
    """Part of a volume, kept until the parts from all processes have been collected."""

    index: int
    info: dict[str, Any]
    counts: np.ndarray
    shape: tuple[int, ...]
    maps: bytes  # prediction and truth, compressed; empty where the counts are enough


@METRICS.register_module()
class MedicalSegMetric(BaseMetric):
    """Scores each image or whole volume at its original size, in percent, then takes the mean.

    Gives `Dice`, `IoU`, `Precision`, `Recall` and `cases` for all cases, the same as `lesion_*` for those whose truth
    has foreground, `pooled_Dice`, and with several classes `Dice.<class>` and so on.

    Args:
        output_dir: Where to save each prediction: `<image stem>.png` of class ids, or NIfTI for a volume.
        keep_results: Has no effect; mmseg's own test script passes it with `--out`.
        surface: Also give `HD95` and `SurfaceDice`, which cost more than all the others together.
        tolerance: Of surface Dice, in millimetres where the spacing is known and otherwise in pixels.
        report_dir: Where to write `scores.csv`, with each case and class, and `report.html`.
    """

    default_prefix = ''

    def __init__(
        self,
        ignore_index: int = 255,
        output_dir: str | None = None,
        keep_results: bool = False,
        collect_device: str = 'cpu',
        prefix: str | None = None,
        surface: bool = False,
        tolerance: float = TOLERANCE,
        report_dir: str | None = None,
    ) -> None:
        super().__init__(collect_device=collect_device, prefix=prefix)
        check_tolerance(tolerance)
        if report_dir is not None:
            check_report_folder(report_dir)
        self.ignore_index, self.surface, self.tolerance = ignore_index, surface, tolerance
        self.output_dir, self.report_dir = output_dir, report_dir
        self._saved: dict[Path, Path] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        classes = self.dataset_meta['classes']
        for sample in data_samples:
            prediction, truth = (sample[key]['data'][0].cpu().numpy() for key in ('pred_sem_seg', 'gt_sem_seg'))
            if prediction.shape != truth.shape:
                raise DataError(
                    f'{sample["img_path"]}: its truth was resized from {prediction.shape} to {truth.shape}. '
                    'Put LoadAnnotations after Resize in the test pipeline.'
                )
            if 'seg_logits' in sample and (outputs := max(len(sample['seg_logits']['data']), 2)) != len(classes):
                raise ValueError(f'the head has num_classes={outputs}, but the dataset has the classes {classes}')
            # Each sample gives one result: mmengine drops the samplers' padding by counting them.
            if sample.get('volume'):
                self.results.append(self._keep(sample, prediction, truth))
            else:
                self.results.append(self._finish(sample, prediction, truth))

    def compute_metrics(self, results: list[CaseScore | _Slice]) -> dict[str, float]:
        volumes = defaultdict(list)
        for result in results:
            if isinstance(result, _Slice):
                volumes[result.info['case_id']].append(result)
        cases = [result for result in results if isinstance(result, CaseScore)]
        scores = Scores([*cases, *map(self._join, volumes.values())], self.dataset_meta['classes'][1:], self.tolerance)
        if self.report_dir is not None:
            write_report(self.report_dir, scores)

        summary = scores.summary(intervals=False)
        groups = {('lesion_', ''): summary['lesion'], ('', ''): summary}
        if len(scores.classes) > 1:
            groups |= {('', f'.{name}'): group for name, group in summary['classes'].items()}
        names = {key: MEASURES[key].replace(' ', '') for key in scores.measures} | {'cases': 'cases'}
        metrics = {
            f'{prefix}{name}{suffix}': np.nan if group[key] is None else group[key]
            for (prefix, suffix), group in groups.items()
            for key, name in names.items()
        } | {'pooled_Dice': summary['pooled_dice']}
        brief = (
            'Dice {lesion_Dice:.2f}, IoU {lesion_IoU:.2f} on the {lesion_cases} cases with a lesion; '
            'Dice {Dice:.2f}, IoU {IoU:.2f} on all {cases} cases'.format(**metrics)
        )
        print_log(f'{brief}\n{scores}' if self.surface else brief, logger='current')
        return metrics

    def _keep(self, sample: dict, prediction: np.ndarray, truth: np.ndarray) -> _Slice:
        counts = overlap_counts(prediction, truth, len(self.dataset_meta['classes']), self.ignore_index)
        maps = b''
        if self.surface or self.output_dir is not None:
            maps = zlib.compress(np.stack([prediction, truth]).astype(np.uint8).tobytes(), 1)
        return _Slice(sample['slice_index'], {key: sample.get(key) for key in INFO_KEYS}, counts, truth.shape, maps)

    def _join(self, parts: list[_Slice]) -> CaseScore:
        first, slices = parts[0], {part.index: part for part in parts}
        if not first.maps:
            return CaseScore(first.info['case_name'], np.sum([part.counts for part in slices.values()], axis=0))
        if len(slices) != first.info['num_slices']:
            raise DataError(
                f'{first.info["img_path"]}: only {len(slices)} of its {first.info["num_slices"]} slices were scored, '
                "and surface=True and output_dir need whole volumes. Remove the dataset's `indices`."
            )
        maps = np.empty((2, len(slices), *first.shape), np.uint8)
        for index, part in slices.items():
            maps[:, index] = np.frombuffer(zlib.decompress(part.maps), np.uint8).reshape(2, *first.shape)
        return self._finish(first.info, *maps)

    def _finish(self, info: dict, prediction: np.ndarray, truth: np.ndarray) -> CaseScore:
        if self.output_dir is not None:
            self._save(prediction, info, Path(self.output_dir))
        name, classes = info.get('case_name', Path(info['img_path']).stem), len(self.dataset_meta['classes'])
        if not self.surface:
            return CaseScore(name, overlap_counts(prediction, truth, classes, self.ignore_index))
        return score_case(name, prediction, truth, classes, info.get('spacing'), self.tolerance, self.ignore_index)

    def _save(self, prediction: np.ndarray, info: dict, folder: Path) -> None:
        image = Path(info['img_path'])
        stem = info.get('case_stem', image.stem)
        target = folder / f'{stem}{".nii.gz" if prediction.ndim == 3 else ".png"}'
        data = {Path(info.get(key) or image).parent.resolve() for key in ('img_path', 'seg_map_path')}
        if data & {folder.resolve(), target.resolve().parent}:
            raise DataError(f'{folder}: holds the data, which predictions could overwrite. Choose another folder.')
        if self._saved.setdefault(target, image) != image:
            raise DataError(f'{target}: would hold the predictions of both {self._saved[target]} and {image}.')
        if target.exists() and not is_prediction(target):
            raise DataError(f'{target}: is no prediction of mm-ssm, so it is kept. Move it, or choose another folder.')
        if prediction.ndim == 3:
            scan = read_scan(Source(stem, info['case_files']), Reading(**self.dataset_meta['reading']))
        else:
            scan = Scan(prediction[None, ..., None], None, None, Reading())
        scan.write_labels(target, prediction)
