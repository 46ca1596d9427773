"""A model's parameters and multiply-accumulates, and pictures of what it computes for an image."""

from .configs import count_config
from .counter import Cost, count_model
from .insides import Explanation, explain

__all__ = ['Cost', 'Explanation', 'count_config', 'count_model', 'explain']
