"""Pictures of what GeoSemba and HAMSA compute for one image. See docs/explain.md."""

from .explaining import explain
from .explanation import Explanation

__all__ = ['Explanation', 'explain']
