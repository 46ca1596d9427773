from .dispatch import norm_relu

__all__ = ['norm_relu']
