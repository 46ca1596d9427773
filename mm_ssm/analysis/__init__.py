"""Parameters and multiply-accumulates of a model, with its FFTs, scans, affinities and attention."""

from .configs import count_config
from .counter import Cost, count_model

__all__ = ['Cost', 'count_config', 'count_model']
