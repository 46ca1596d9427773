import pytest
import torch
from mmengine.structures import PixelData
from mmseg.models import SegDataPreProcessor
from mmseg.structures import SegDataSample

from mm_ssm.segmentation.preprocessor import MedicalDataPreProcessor


def batch(sides):
    torch.manual_seed(0)
    samples = [SegDataSample(gt_sem_seg=PixelData(data=torch.randint(2, (1, side, side)))) for side in sides]
    return dict(inputs=[torch.rand(3, side, side) for side in sides], data_samples=samples)


def tensors(data):
    return [*data['inputs'], *(sample.gt_sem_seg.data for sample in data['data_samples'])]


@pytest.mark.parametrize('sides', [(6, 6), (6, 7)])
@pytest.mark.parametrize('padding', [dict(size_divisor=1), dict(size_divisor=4), dict(size=(9, 9))], ids=str)
def test_a_batch_comes_out_as_from_mmseg_and_can_be_used_again(sides, padding):
    ours, stock = (kind(mean=[0.5], std=[2.0], **padding) for kind in (MedicalDataPreProcessor, SegDataPreProcessor))
    data = batch(sides)
    for _ in range(2):
        torch.testing.assert_close(tensors(ours(data, True)), tensors(stock(batch(sides), True)))
    torch.testing.assert_close(tensors(data), tensors(batch(sides)))


def test_data_follows_a_model_that_moves_after_training():
    preprocessor = MedicalDataPreProcessor(size_divisor=1)
    preprocessor(batch([4]), True)
    assert all(tensor.is_meta for tensor in tensors(preprocessor.to('meta').cast_data(batch([4]))))
