"""Medical images and masks on disk: pairing, reading, splitting and scoring. Needs neither torch nor OpenMMLab."""

from .collection import Collection, open_collection
from .comparison import Comparison, Pair, open_comparison
from .errors import DataError
from .files import Source, is_prediction
from .fingerprints import Fingerprint, fingerprint
from .inputs import list_inputs
from .masks import IGNORE, MaskEncoding
from .pairing import Case, find_cases
from .readers import read_image, to_byte_range
from .scans import Reading, Scan, read_scan
from .scores import overlap_counts, summarise
from .split_files import save_split, saved_options

__all__ = [
    'IGNORE',
    'Case',
    'Collection',
    'Comparison',
    'DataError',
    'Fingerprint',
    'MaskEncoding',
    'Pair',
    'Reading',
    'Scan',
    'Source',
    'find_cases',
    'fingerprint',
    'is_prediction',
    'list_inputs',
    'open_collection',
    'open_comparison',
    'overlap_counts',
    'read_image',
    'read_scan',
    'save_split',
    'saved_options',
    'summarise',
    'to_byte_range',
]
