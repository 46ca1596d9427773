"""Finding what is wrong with an environment. Nothing here needs torch or OpenMMLab to import."""

from .examine import examine
from .parts import PARTS
from .remedies import Findings, Problem, how_to_get, problems

__all__ = ['PARTS', 'Findings', 'Problem', 'examine', 'how_to_get', 'problems']
