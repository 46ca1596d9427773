"""A page and a spreadsheet of scores."""

from .files import check_report_folder, write_report

__all__ = ['check_report_folder', 'write_report']
