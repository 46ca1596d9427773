"""Overlap and boundary scores of images and volumes."""

from .case import TOLERANCE, CaseScore, score_case
from .folders import is_run, score_cases, score_predictions
from .summary import Scores, View

__all__ = ['TOLERANCE', 'CaseScore', 'Scores', 'View', 'is_run', 'score_case', 'score_cases', 'score_predictions']
