from .dispatch import selective_scan

__all__ = ['selective_scan']
