"""The same as `mm-ssm test`."""

import sys

from mm_ssm.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
