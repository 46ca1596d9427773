"""GeoSemba's backbone and decoder as one module, for hosts that cannot import mmseg."""

from torch import Tensor, nn

from mm_ssm.backbones import GeoSemba
from mm_ssm.layers import GeoSembaDecoder


class Network(nn.Module):
    def __init__(self, arch: str | dict, drop_path_rate: float = 0.0) -> None:
        super().__init__()
        self.backbone = GeoSemba(arch, drop_path_rate=drop_path_rate)
        self.decoder = GeoSembaDecoder(arch, drop_path_rate)
        self.classify = nn.Conv2d(self.decoder.out_channels, 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.decoder(self.backbone(images)))[..., : images.shape[2], : images.shape[3]]
