"""Medical images and masks on disk: pairing, reading, splitting and scoring. Needs neither torch nor OpenMMLab."""

from .collection import Collection, open_collection
from .errors import DataError
from .layouts import Case, find_cases
from .masks import IGNORE, MaskEncoding
from .readers import read_image, to_byte_range
from .scores import overlap_counts, summarise

__all__ = [
    'IGNORE',
    'Case',
    'Collection',
    'DataError',
    'MaskEncoding',
    'find_cases',
    'open_collection',
    'overlap_counts',
    'read_image',
    'summarise',
    'to_byte_range',
]
