"""Real transforms along the tokens of a channels-last map, with a channel in each lane of a vector.

FFT libraries vectorise along the transform, so they need the map transposed there and back, which costs more than the
transform itself. Here a cache line of 16 channels is one row of 8 complex sequences: the first half is their real
part and the second their imaginary part. The symmetry of real spectra then tells the two halves apart.

A spectrum has a row for each image and frequency: the channels' real parts, then their imaginary parts.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..cpu.gemm import LINE
from ..cpu.jit import inlined, kernel, kernel_for, scratch
from ..cpu.simd import load, splat, store
from ..cpu.threads import share_of

_HALF = LINE // 2
_MAX_RADIX = 160  # a step's cost grows with its radix, and about here passes that of Bluestein's two transforms


class Plan(NamedTuple):
    """Complex numbers are rows of two. Only Bluestein's method has a chirp, and it transforms at a longer size."""

    radices: np.ndarray
    turns: np.ndarray
    chirp: np.ndarray
    response: np.ndarray


def _radices(size: int) -> list[int] | None:
    found = []
    for radix in 4, 2, *range(3, _MAX_RADIX, 2):
        while size % radix == 0:
            found.append(radix)
            size //= radix
    return found if size == 1 else None


@functools.lru_cache(64)
def plan(length: int) -> Plan:
    chirp: np.ndarray = np.empty(0)
    size, response = length, chirp
    if _radices(length) is None:
        size = min(odd << ((2 * length - 2) // odd).bit_length() for odd in (1, 3, 5, 7, 9))
        chirp = np.exp(-1j * np.pi / length * (np.arange(length, dtype=np.int64) ** 2 % (2 * length)))
        response = np.fft.fft(np.concatenate([chirp, np.zeros(size - 2 * length + 1), chirp[:0:-1]]).conj()) / size
    turns = np.exp(-2j * np.pi / size * np.arange(size))
    pairs = (np.stack([z.real, z.imag], 1).astype(np.float32) for z in (turns, chirp, response))
    return Plan(np.array(_radices(size), np.intp), *pairs)


@inlined
def _get(x: np.ndarray, row: int) -> Any:
    return load(x, row, 0, _HALF), load(x, row, _HALF, _HALF)


@inlined
def _put(x: np.ndarray, row: int, re: Any, im: Any) -> None:
    store(x, row, 0, re)
    store(x, row, _HALF, im)


@inlined
def _put_times(x: np.ndarray, row: int, re: Any, im: Any, table: np.ndarray, n: int) -> None:
    factor_re, factor_im = table[np.uintp(n), 0], table[np.uintp(n), 1]
    _put(x, row, re * factor_re - im * factor_im, re * factor_im + im * factor_re)


@inlined
def _even_step(y: np.ndarray, x: np.ndarray, radix: int, stride: int, turns: np.ndarray) -> None:
    gap = len(turns) // radix
    for turn in range(0, gap, stride):
        for i in range(turn, turn + stride):
            o, (a_re, a_im), (b_re, b_im) = i + turn * (radix - 1), _get(x, i), _get(x, i + gap)
            if radix == 2:
                _put(y, o, a_re + b_re, a_im + b_im)
                _put_times(y, o + stride, a_re - b_re, a_im - b_im, turns, turn)
            else:
                (c_re, c_im), (d_re, d_im) = _get(x, i + 2 * gap), _get(x, i + 3 * gap)
                a_re, a_im, c_re, c_im = a_re + c_re, a_im + c_im, a_re - c_re, a_im - c_im
                b_re, b_im, d_re, d_im = b_re + d_re, b_im + d_im, b_re - d_re, b_im - d_im
                _put(y, o, a_re + b_re, a_im + b_im)
                _put_times(y, o + stride, c_re + d_im, c_im - d_re, turns, turn)
                _put_times(y, o + 2 * stride, a_re - b_re, a_im - b_im, turns, 2 * turn)
                _put_times(y, o + 3 * stride, c_re - d_im, c_im + d_re, turns, 3 * turn)


@inlined
def _odd_step(y: np.ndarray, x: np.ndarray, radix: int, stride: int, turns: np.ndarray) -> None:
    """The sum of two opposite terms meets only cosines, and their difference only sines."""
    gap, half, terms = len(turns) // radix, radix // 2, scratch(radix, LINE)
    for turn in range(0, gap, stride):
        for i in range(turn, turn + stride):
            o, (a_re, a_im), total = i + turn * (radix - 1), _get(x, i), load(x, i, 0, LINE)
            for j in range(1, half + 1):
                one, other = load(x, i + j * gap, 0, LINE), load(x, i + (radix - j) * gap, 0, LINE)
                store(terms, j, 0, one + other)
                store(terms, half + j, 0, one - other)
                total += one + other
            store(y, o, 0, total)
            for k in range(1, half + 1):
                c_re, c_im, s_re, s_im, n = a_re, a_im, splat(0.0, _HALF), splat(0.0, _HALF), 0
                for j in range(1, half + 1):
                    n += k - radix * (n + k >= radix)
                    cos, sin = turns[np.uintp(n * gap), 0], turns[np.uintp(n * gap), 1]
                    (b_re, b_im), (d_re, d_im) = _get(terms, j), _get(terms, half + j)
                    c_re, c_im, s_re, s_im = c_re + b_re * cos, c_im + b_im * cos, s_re + d_re * sin, s_im + d_im * sin
                _put_times(y, o + k * stride, c_re - s_im, c_im + s_re, turns, k * turn)
                _put_times(y, o + (radix - k) * stride, c_re + s_im, c_im - s_re, turns, (radix - k) * turn)


@kernel_for('void(f4[:, ::1], f4[:, ::1], intp, intp, f4[:, ::1])')
def _step(y: np.ndarray, x: np.ndarray, radix: int, stride: int, turns: np.ndarray) -> None:
    """One of Stockham's steps, from x to y. A constant radix lets LLVM unroll its loops."""
    if radix % 2 == 0:
        _even_step(y, x, radix, stride, turns)
    elif radix == 3:
        _odd_step(y, x, np.intp(3), stride, turns)
    elif radix == 5:
        _odd_step(y, x, np.intp(5), stride, turns)
    elif radix == 7:
        _odd_step(y, x, np.intp(7), stride, turns)
    else:
        _odd_step(y, x, radix, stride, turns)


@inlined
def _steps(x: np.ndarray, spare: np.ndarray, radices: np.ndarray, turns: np.ndarray) -> Any:
    stride = 1
    for radix in radices:
        _step(spare, x, radix, stride, turns)
        x, spare, stride = spare, x, stride * radix
    return x, spare


@kernel_for('f4[:, ::1](f4[:, ::1], f4[:, ::1], intp[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])')
def _transform(
    x: np.ndarray, spare: np.ndarray, radices: np.ndarray, turns: np.ndarray, chirp: np.ndarray, response: np.ndarray
) -> np.ndarray:
    """The complex transform of x, in one of the two buffers."""
    if len(chirp) == 0:
        return _steps(x, spare, radices, turns)[0]
    for n in range(len(chirp)):
        re, im = _get(x, n)
        _put_times(x, n, re, im, chirp, n)
    for n in range(len(chirp), len(x)):
        store(x, n, 0, splat(0.0, LINE))
    x, spare = _steps(x, spare, radices, turns)
    for n in range(len(x)):  # in reverse order, which makes the next transform an inverse one
        re, im = _get(x, n)
        _put_times(spare, len(x) - n if n else 0, re, im, response, n)
    x, spare = _steps(spare, x, radices, turns)
    for n in range(len(chirp)):
        re, im = _get(x, n)
        _put_times(x, n, re, im, chirp, n)
    return x


@kernel
def real_transform(
    part: int,
    parts: int,
    inverse: bool,
    tokens: np.ndarray,
    spectrum: np.ndarray,
    length: int,
    edge: float,
    inner: float,
    radices: np.ndarray,
    turns: np.ndarray,
    chirp: np.ndarray,
    response: np.ndarray,
) -> None:
    """Write `spectrum` from `tokens` or the reverse. `edge` scales the real frequencies, and `inner` the others."""
    width, count = tokens.shape[1], length // 2 + 1
    lines = width // LINE
    first, last = share_of(part, parts, len(tokens) // length * lines)
    x, spare = scratch(len(turns), LINE), scratch(len(turns), LINE)
    for unit in range(first, last):
        image, d = unit // lines, unit % lines * LINE
        if inverse:
            for k in range(count):
                row, is_real = image * count + k, k == 0 or 2 * k == length
                scale, imaginary = (edge, 0.0) if is_real else (inner, inner)
                a_re, a_im = load(spectrum, row, d, _HALF) * scale, load(spectrum, row, width + d, _HALF) * imaginary
                b_re = load(spectrum, row, d + _HALF, _HALF) * scale
                b_im = load(spectrum, row, width + d + _HALF, _HALF) * imaginary
                _put(x, length - k if k else 0, a_re - b_im, a_im + b_re)
                _put(x, k, a_re + b_im, b_re - a_im)
        else:
            for n in range(length):
                store(x, n, 0, load(tokens, image * length + n, d, LINE))
        y = _transform(x, spare, radices, turns, chirp, response)
        if inverse:
            for n in range(length):
                store(tokens, image * length + n, d, load(y, n, 0, LINE))
        else:
            for k in range(count):
                row, scale = image * count + k, 0.5 * (edge if k == 0 or 2 * k == length else inner)
                (re, im), (other_re, other_im) = _get(y, k), _get(y, length - k if k else 0)
                store(spectrum, row, d, (re + other_re) * scale)
                store(spectrum, row, d + _HALF, (im + other_im) * scale)
                store(spectrum, row, width + d, (im - other_im) * scale)
                store(spectrum, row, width + d + _HALF, (other_re - re) * scale)
