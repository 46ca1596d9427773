from .dispatch import kernel_spectrum, mix_with_spectrum, spectral_mix

__all__ = ['kernel_spectrum', 'mix_with_spectrum', 'spectral_mix']
