from .dispatch import depthwise

__all__ = ['depthwise']
