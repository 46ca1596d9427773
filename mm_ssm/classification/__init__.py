"""Classification on mmpretrain. Importing this registers the parts below and `SafeRunner`."""

import mm_ssm.engine  # noqa: F401

from .head import HAMSAClsHead

__all__ = ['HAMSAClsHead']
