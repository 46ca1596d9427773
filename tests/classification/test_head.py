import pytest
import torch
from mmpretrain import get_model
from torch import nn

from mm_ssm.classification import HAMSAClsHead, TokenLabelingHead
from mm_ssm.layers.class_attention import ClassAttentionBlock


def test_class_attention_is_self_attention_read_at_the_mean_token():
    block, tokens = ClassAttentionBlock(12, 3), torch.randn(2, 5, 12)
    layer = nn.TransformerEncoderLayer(12, 3, 48, 0.0, 'gelu', batch_first=True, norm_first=True)
    layer.self_attn.in_proj_weight.data = torch.cat([block.query.weight, block.key_value.weight])
    layer.self_attn.in_proj_bias.data = torch.cat([block.query.bias, block.key_value.bias])
    layer.self_attn.out_proj, layer.linear1, layer.linear2 = block.project[0], block.ffn[0], block.ffn[3]
    torch.testing.assert_close(block(tokens), layer(torch.cat([tokens.mean(1, keepdim=True), tokens], 1))[:, 0])


@pytest.mark.parametrize('size, millions', [('s', 27.8), ('b', 41.7), ('l', 70.8)])
def test_get_model_builds_the_designed_sizes_by_name(size, millions):
    with torch.device('meta'):
        model = get_model(f'hamsa-{size}_8xb128_in1k')
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)


@pytest.mark.parametrize('shape', [(2, 24), (2, 16, 3, 3)])
def test_a_neck_or_a_wrong_width_is_named(shape):
    with pytest.raises(ValueError, match='in_channels.*neck=None'):
        HAMSAClsHead(5, 24)((torch.zeros(shape),))


def test_token_labeling_predicts_with_half_the_best_token():
    head, feats = TokenLabelingHead(5, 24), (torch.randn(2, 24, 3, 4),)
    image, tokens = head.split_logits(feats)
    assert tokens.shape == (2, 3, 4, 5)
    scores = torch.stack([sample.pred_score for sample in head.predict(feats)])
    torch.testing.assert_close(scores, (image + 0.5 * tokens.flatten(1, 2).max(1).values).softmax(1))
