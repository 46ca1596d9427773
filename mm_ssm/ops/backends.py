"""Finding an op's back ends, and showing their kernels to torch as opaque operators.

Back end `name` of an op is the module `<name>_backend` in the op's folder. It is imported on first use,
so a library that is absent or broken costs nothing until it is asked for.
"""

import functools
import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.nn import Parameter

# torch.library.custom_op would do, but torch 2.1 lacks it.
_LIBRARY = torch.library.Library('mm_ssm', 'DEF')

_is_compiling = getattr(torch.compiler, 'is_compiling', None) or torch._utils.is_compiling  # before torch 2.3
_is_cpu_autocast = (
    functools.partial(torch.is_autocast_enabled, 'cpu') if torch.__version__ >= '2.4' else torch.is_autocast_cpu_enabled
)

_REMEDY = {
    'numba': 'It takes CPU tensors and needs Numba: pip install numba',
    'triton': (
        'It needs an NVIDIA card of compute capability 8.0 or more, a C compiler, and Triton 3.6 or later, which '
        'torch 2.10 brings: pip install "torch>=2.10". TRITON_INTERPRET=1 runs it slowly on CPU tensors'
    ),
    'mamba_ssm': 'It takes CUDA tensors and needs mamba-ssm: pip install --no-build-isolation mamba-ssm==2.3.1',
}


class BackendUnavailableError(RuntimeError):
    """The back end that was asked for cannot run this call on this machine."""


def check_backend(backend: str, choices: tuple[str, ...]) -> None:
    if backend not in choices:
        raise ValueError(f'backend must be one of {", ".join(choices)}; got {backend!r}')


def _check_device(name: str, device: torch.device) -> None:
    if name == 'triton':
        import triton

        if tuple(map(int, triton.__version__.split('.')[:2])) < (3, 6):
            raise RuntimeError(f'Triton is {triton.__version__}')
        if triton.knobs.runtime.interpret:
            return
    if name != 'torch' and device.type != ('cpu' if name == 'numba' else 'cuda'):
        raise RuntimeError(f'the tensors are on {device}')
    if name == 'triton':
        if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
            raise RuntimeError(f'the card is {torch.cuda.get_device_name(device)}')
        # The first use builds Triton's launcher, so a missing C compiler shows here and not mid-call.
        triton.runtime.driver.active.get_current_device()


@functools.cache
def _load(package: str, name: str, device: torch.device) -> ModuleType | str:
    """The back end's module, or why it cannot run on `device`."""
    try:
        _check_device(name, device)
        return importlib.import_module(f'{package}.{name}_backend')
    except Exception as error:  # a broken binary package raises anything at import
        return f'back end {name!r} is unavailable ({type(error).__name__}: {error}). {_REMEDY.get(name, "")}'


def select_backend(package: str, backend: str, device: torch.device, limits: dict[str, str]) -> ModuleType:
    """The module that runs one call. `limits` says, by back end, why it cannot take these arguments."""
    if backend == 'auto':
        backend = {'cpu': 'numba', 'cuda': 'triton'}.get(device.type, 'torch')
        if backend in limits:
            backend = 'torch'
        elif isinstance(reason := _load(package, backend, device), str):
            warnings.warn(f'mm_ssm is using its slower plain PyTorch path: {reason}', stacklevel=1)
            backend = 'torch'
    if backend in limits:
        raise BackendUnavailableError(f"back end {backend!r} {limits[backend]}; use backend='auto'")
    module = _load(package, backend, device)
    if isinstance(module, str):
        raise BackendUnavailableError(module)
    return module


def precision_limits(*tensors: torch.Tensor) -> dict[str, str]:
    """The compiled back ends work in float32, and must not pass that off as float64."""
    if any(tensor.dtype == torch.float64 for tensor in tensors):
        return dict.fromkeys(_REMEDY, 'does not compute in float64')
    return {}


def working_dtype(*tensors: torch.Tensor) -> torch.dtype:
    """The type of states and sums: float32, or float64 if an argument is."""
    return torch.float64 if any(tensor.dtype == torch.float64 for tensor in tensors) else torch.float32


def is_recording(tensor: torch.Tensor) -> bool:
    """Whether this call is being traced, compiled or counted, so that each step must be one that torch sees."""
    if _is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack():
        return True
    return tensor.is_meta or type(tensor) not in (torch.Tensor, Parameter)


def find_cpu_kernels(package: str, x: torch.Tensor, *others: torch.Tensor) -> ModuleType | None:
    """The Numba back end of a step that torch can do as well, if this is a plain float32 call on a CPU."""
    if is_recording(x) or not x.is_cpu or any(y.dtype != torch.float32 for y in (x, *others)) or _is_cpu_autocast():
        return None
    module = _load(package, 'numba', x.device)
    return None if isinstance(module, str) else module  # the scan or the spectral step has warned of that


def without_autocast(tensor: torch.Tensor) -> torch.autocast:
    return torch.autocast('cpu' if tensor.is_meta else tensor.device.type, enabled=False)  # torch refuses 'meta'


def define_operator(schema: str, run: Callable[..., Any], allocate: Callable[..., Any]) -> None:
    """Register `torch.ops.mm_ssm.<name>`. `allocate` gives torch.compile the outputs' shapes and types."""
    name = _LIBRARY.define(schema)
    _LIBRARY.impl(name, run, 'CompositeExplicitAutograd')
    _LIBRARY.impl(name, allocate, 'Meta')


def as_gradients(grads: tuple[torch.Tensor, ...], inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """Give a back end's gradients the types and layout that `empty_gradients` promises."""
    return tuple(grad.to(tensor.dtype).contiguous() for grad, tensor in zip(grads, inputs, strict=True))


def empty_gradients(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in inputs)
