from .dispatch import tokenwise

__all__ = ['tokenwise']
