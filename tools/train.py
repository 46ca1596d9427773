"""The same as `mm-ssm train`."""

import sys

from mm_ssm.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
