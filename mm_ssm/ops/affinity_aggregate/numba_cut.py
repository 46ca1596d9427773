"""The top-k cut on a CPU, for scores (S², tokens) with one token a lane. The kept ones are bits of int32 words."""

import functools

import numpy as np

from ..cpu.copies import copy
from ..cpu.jit import subroutine
from ..cpu.simd import load, splat, store, where

LANES = 32


@functools.cache
def selection_network(count: int, keep: int) -> np.ndarray:
    """Pairs (i, j) such that putting the larger at i, pair after pair, leaves the keep-th largest at keep - 1.

    It is Batcher's merge exchange sort, less the pairs that cannot reach that place.
    """
    pairs = []
    bits = [1 << n for n in reversed(range((count - 1).bit_length()))]
    for bit in bits:
        for distance, side in [(bit, 0), *((higher - bit, bit) for higher in bits if higher > bit)]:
            pairs += [(i, i + distance) for i in range(count - distance) if i & bit == side]
    needed, network = {keep - 1}, []
    for pair in reversed(pairs):
        if needed.intersection(pair):
            needed.update(pair)
            network.append(pair)
    return np.array(network[::-1], np.int32).reshape(-1, 2)


@subroutine
def cut(words: np.ndarray, scores: np.ndarray, spare: np.ndarray, tokens: int, network: np.ndarray, keep: int) -> None:
    """Set the bits of the scores above the keep-th largest, then of the first ones equal to it, up to `keep` in all."""
    copy(spare, scores)
    for t in range(0, tokens, LANES):
        for n in range(len(network)):
            i, j = network[n, 0], network[n, 1]
            first, second = load(spare, i, t, LANES), load(spare, j, t, LANES)
            # Without the + 0.0 LLVM makes this a masked store, and the cut takes 5 times as long on a Zen 3.
            store(spare, i, t, where(first > second, first, second) + 0.0)
            store(spare, j, t, where(first < second, first, second))
        threshold, room = load(spare, keep - 1, t, LANES), splat(keep, LANES)
        for s in range(len(scores)):
            room += load(scores, s, t, LANES) > threshold  # true is -1, so this leaves the room for ties
        for w in range(len(words)):
            word = splat(0, LANES)
            for s in range(32 * w, min(32 * w + 32, len(scores))):
                score = load(scores, s, t, LANES)
                above = score > threshold
                kept = ((score >= threshold) & room) - above > 0
                word = word | kept & (1 << s % 32)
                room += kept - above
            store(words, w, t, word)


@subroutine
def gate(scores: np.ndarray, words: np.ndarray, tokens: int, scale: float) -> None:
    """Multiply the kept scores by `scale` and the others by 0, which lets a NaN through."""
    for t in range(0, tokens, LANES):
        for s in range(len(scores)):
            factor = where(load(words, s // 32, t, LANES) & (1 << s % 32), splat(scale, LANES), splat(0.0, LANES))
            store(scores, s, t, load(scores, s, t, LANES) * factor)
