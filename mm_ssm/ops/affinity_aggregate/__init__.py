from .dispatch import affinity_aggregate

__all__ = ['affinity_aggregate']
