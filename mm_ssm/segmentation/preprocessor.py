"""A data preprocessor that keeps a model of deep images or volumes away from mmseg's 8-bit loader."""

from typing import Any

import torch
from mmengine.registry import MODELS
from mmseg.models import SegDataPreProcessor

from mm_ssm.medical import DataError

KEY = 'deep_input'


@MODELS.register_module()
class MedicalDataPreProcessor(SegDataPreProcessor):
    """`SegDataPreProcessor`, which also remembers whether the training data was beyond an 8-bit loader.

    That is kept among the weights, the only part of a checkpoint that all of mmseg's inference functions pass on.
    The key is absent otherwise, so the checkpoints of 8-bit models fit both classes.
    """

    deep_input = False
    _has_trained = _keeps_batch = False

    def forward(self, data: dict, training: bool = False) -> dict[str, Any]:
        samples = data.get('data_samples') or ()
        if training:  # fine-tuning on 8-bit data lifts the refusal
            deep = any(sample.get('deep', False) for sample in samples)
            self.deep_input, self._has_trained = deep or (self._has_trained and self.deep_input), True
        elif self.deep_input and data['inputs'][0].dtype == torch.uint8 and not any('case_id' in s for s in samples):
            raise DataError(
                "This model was trained on 16-bit, float or volume data, which mmseg's loader cuts to 8 bits. "
                'Use mm_ssm.segmentation.predict or `mm-ssm predict`, which read files as the training did.'
            )
        self._keeps_batch = training and self._needs_no_copy(data['inputs'])
        try:
            return super().forward(data, training)
        finally:
            self._keeps_batch = False

    def _needs_no_copy(self, inputs: Any) -> bool:
        """The stock class pads and augments the samples in place, which must not reach the caller's."""
        unpadded = self.size_divisor == 1 and len({x.shape for x in inputs}) == 1 and self.batch_augments is None
        return unpadded and self.device.type == 'cpu' and all(x.is_cpu for x in inputs)

    def cast_data(self, data: Any) -> Any:
        """Copying each sample to where it is already would take 5% of a training step of tiny."""
        return data if self._keeps_batch else super().cast_data(data)

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.deep_input:
            destination[prefix + KEY] = torch.ones(())

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        self.deep_input = prefix + KEY in state_dict
        super()._load_from_state_dict({k: v for k, v in state_dict.items() if k != prefix + KEY}, prefix, *args)
