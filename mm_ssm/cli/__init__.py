"""The `mm-ssm` command. A verb's code is imported only when that verb runs."""

from .main import main

__all__ = ['main']
