"""Channels-last tensor functions, each with a reference and fast back ends."""

from .affinity_aggregate import affinity_aggregate
from .backends import BackendUnavailableError
from .selective_scan import selective_scan
from .spectral_mix import spectral_mix

__all__ = ['BackendUnavailableError', 'affinity_aggregate', 'selective_scan', 'spectral_mix']
