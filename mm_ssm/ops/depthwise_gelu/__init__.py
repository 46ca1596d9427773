from .dispatch import depthwise_gelu

__all__ = ['depthwise_gelu']
