from .dispatch import mix_with_spectrum, spectral_mix
from .transforms import kernel_spectrum

__all__ = ['kernel_spectrum', 'mix_with_spectrum', 'spectral_mix']
