"""Real Python environments, made of links to this one's packages."""

import os
import subprocess
import sysconfig
import venv
from fnmatch import fnmatch
from pathlib import Path

PACKAGES = Path(sysconfig.get_path('purelib'))


class Environment:
    """It has every package but mm_ssm and those that match `without`. They lie outside it, so pip cannot remove one."""

    def __init__(self, folder, without=()):
        self.folder, self.links, self.bin = folder, folder / 'links', folder / 'venv/bin'
        venv.create(folder / 'venv', symlinks=True)
        (self.site,) = folder.glob('venv/lib/python*/site-packages')
        (self.site / 'links.pth').write_text(f'import site; site.addsitedir({str(self.links)!r})\n')
        link_all(PACKAGES, self.links, ['*mm_ssm*', *without])

    def run(self, program, *arguments, code=0):
        variables = {
            name: value for name, value in os.environ.items() if name not in ('PYTHONPATH', 'TRITON_INTERPRET')
        }
        command = [self.bin / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(code)


def link_all(source, target, without):
    target.mkdir()
    for entry in source.iterdir():
        if not any(fnmatch(entry.name.lower(), pattern) for pattern in without):
            (target / entry.name).symlink_to(entry)
