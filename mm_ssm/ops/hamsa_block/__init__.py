from .dispatch import find_block_kernels

__all__ = ['find_block_kernels']
