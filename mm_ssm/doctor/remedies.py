"""From what the probes found to the commands that mend it."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import Version

from .parts import HOSTS, PARTS
from .probe import Result

PIP = f'{shlex.quote(sys.executable)} -m pip'
TESTED_TORCH = ('torch==2.11.0', 'torchvision==0.26.0')
MAMBA = 'mamba-ssm==2.3.1'  # 2.3.2 pulls in tilelang


@dataclass(frozen=True)
class Problem:
    cause: str
    command: str


@dataclass(frozen=True)
class Findings:
    results: Mapping[str, Result]  # by step
    installed: Mapping[str, Mapping[str, str]]  # by part: its distributions' versions
    need_numpy_2: tuple[str, ...] = ()  # installed distributions

    def version(self, part: str) -> tuple[int, ...]:
        return max((Version(text).release for text in self.installed[part].values()), default=())

    @property
    def forks(self) -> bool:
        return any(name.startswith('onedl-') for names in self.installed.values() for name in names)

    @property
    def gpu(self) -> bool:
        return 'cuda:0' in (self.results.get('devices', Result('untried')).value or ())

    def install(self, *requirements: str) -> str:
        """A command that leaves numpy alone, which pip would otherwise upgrade under a torch that cannot take it."""
        numpy = [f'numpy=={version}' for version in self.installed['numpy'].values()]
        return f'{PIP} install {shlex.join([*requirements, *numpy])}'

    def reinstall(self, part: str) -> str:
        pins = [f'{name}=={version.partition("+")[0]}' for name, version in self.installed[part].items()]
        return f'{PIP} install --force-reinstall --no-deps {shlex.join(pins or PARTS[part].distributions[:1])}'


def problems(found: Findings) -> list[Problem]:
    """In the order in which to mend them."""
    has_host = any(found.results[host].state != 'absent' for host in HOSTS)
    listed = list(_wrong_versions(found))
    for step, result in found.results.items():
        needed = step in PARTS and (not PARTS[step].only_for or (PARTS[step].only_for == 'the hosts' and has_host))
        if result.state == 'absent' and needed:
            listed.append(Problem(f'{step} is not installed', how_to_get(step, found)))
        elif result.state == 'broken':
            listed.append(_mend(step, result, found))
    if not has_host:
        listed.append(Problem('none of mmseg, mmpretrain and mmdet is installed', how_to_get('mmseg', found)))
    # Several faults may have one cure, and the first names the cause.
    return [one for index, one in enumerate(listed) if all(one.command != other.command for other in listed[:index])]


def how_to_get(part: str, found: Findings) -> str:
    names = PARTS[part].distributions
    name = next((name for name in names if found.forks and name.startswith('onedl-')), names[0])
    if part == 'mmcv':
        return _build_mmcv(found)
    if part == 'torch':
        return found.install(*TESTED_TORCH)
    if part == 'torchvision' and (torch := found.version('torch')):
        return f'{PIP} install --force-reinstall --no-deps torchvision==0.{torch[1] + 15}.{torch[2]}'
    if part == 'mamba_ssm':
        return found.install('--no-build-isolation', MAMBA)
    return found.install(*{'mmseg': [name, 'ftfy', 'regex'], 'pkg_resources': ['setuptools<81']}.get(part, [name]))


def _wrong_versions(found: Findings) -> Iterator[Problem]:
    if (0,) < found.version('torch') < (2, 1):
        yield Problem('mm_ssm needs torch 2.1 or later', f'{how_to_get("torch", found)} && {_build_mmcv(found)}')
    mmcv = found.installed['mmcv']
    if 'mmcv-full' in mmcv or (0,) < found.version('mmcv') < (2,):
        yield Problem('mmcv 1 is for the hosts before OpenMMLab 2.0', _build_mmcv(found))
    elif found.version('mmcv') >= (2, 2) and not found.forks and (found.installed['mmseg'] or found.installed['mmdet']):
        yield Problem('mmseg and mmdet refuse mmcv 2.2 and later', _build_mmcv(found))
    for part, names in found.installed.items():
        if len(names) > 1 and (forks := [name for name in names if name.startswith('onedl-')]):
            again = f'{PIP} uninstall -y {" ".join(names)} && {PIP} install --no-deps {forks[0]}=={names[forks[0]]}'
            cause = f"{' and '.join(names)} have overwritten each other's files"
            yield Problem(cause, _build_mmcv(found) if part == 'mmcv' else again)


def _mend(step: str, result: Result, found: Findings) -> Problem:
    cause = f'{step}: {result.text}'
    part = step if step in PARTS else next((word for word in step.split() if word in PARTS), 'torch')
    if part == 'torch' and (0,) < found.version('torch') < (2, 3) and found.version('numpy') >= (2,):
        command = f'{PIP} install {shlex.join(["numpy<2", *found.need_numpy_2])}'
        return Problem('torch before 2.3 cannot work with numpy 2', command)
    if part == 'cv2' and 'libGL' in result.text:
        headless = f'{PIP} uninstall -y {" ".join(found.installed[part])} && {found.install("opencv-python-headless")}'
        return Problem('the desktop OpenCV needs libGL, which this machine lacks', headless)
    if part == 'mamba_ssm':
        rebuild = (
            f'MAMBA_FORCE_BUILD=TRUE {PIP} install --no-build-isolation --no-cache-dir --force-reinstall --no-deps'
        )
        return Problem(cause, f'{rebuild} {MAMBA}' if found.gpu else f'{PIP} uninstall -y mamba-ssm')
    if step == 'mmcv on cuda':
        return Problem(
            f'mmcv has no working CUDA ops, which detection on a GPU needs ({result.text})', _build_mmcv(found)
        )
    if result.value == 'mmcv._ext':
        return Problem('mmcv has no compiled ops, which the hosts import', _build_mmcv(found))
    if result.value and (lacking := result.value.partition('.')[0]) != part:
        return Problem(cause, how_to_get(lacking, found) if lacking in PARTS else found.install(lacking))
    if 'MMCV==' in result.text and found.forks:  # a stock host on the forks' mmcv
        return Problem(cause, f'{PIP} uninstall -y {" ".join(found.installed[part])} && {how_to_get(part, found)}')
    if part == 'mmcv' or 'MMCV==' in result.text:
        return Problem(cause, _build_mmcv(found))
    if part == 'torchvision':
        return Problem(cause, how_to_get(part, found))
    # Built for another numpy, so a newer release is wanted; but mmcv is tied to this torch and these hosts.
    if 'numpy' in result.text.lower() and part not in ('numpy', 'torch', 'mmengine', *HOSTS):
        return Problem(cause, found.install('--force-reinstall', *(found.installed[part] or [part])))
    return Problem(cause, found.reinstall(part))


def _build_mmcv(found: Findings) -> str:
    """Compile mmcv against the installed torch. pip's cache would give back a wheel that was built for another."""
    name, version = ('onedl-mmcv', '2.3.6') if found.forks else ('mmcv', '2.1.0')
    # Neither compiles against torch 2.14, whose headers need C++20, or with setuptools 81.
    steps = [found.install('setuptools<81', 'wheel', 'ninja', *(TESTED_TORCH * (found.version('torch') >= (2, 14))))]
    if others := [other for other in found.installed['mmcv'] if other != name]:
        steps.append(f'{PIP} uninstall -y {" ".join(others)}')
    cuda = 'FORCE_CUDA=1' if found.gpu and found.results['mmdet'].state != 'absent' else 'CUDA_VISIBLE_DEVICES='
    flags = '--no-build-isolation --no-cache-dir --force-reinstall --no-deps'
    return ' && '.join([*steps, f'{cuda} MMCV_WITH_OPS=1 {PIP} install {flags} {name}=={version}'])
