"""Cutting a sequence into slabs, so that the plain PyTorch back ends never expand all of it at once."""

# Sixteen slabs keep the temporaries near the size of the inputs. The lower bound spares short sequences
# the extra launches, and the upper one caps a float32 temporary at 128 MB.
_SLABS, _MIN_ELEMENTS, _MAX_ELEMENTS = 16, 2**20, 2**25


def slabs(length: int, elements_per_token: int, multiple: int = 1) -> list[slice]:
    """Slices that cover `length` tokens in order, each starting at a multiple of `multiple`."""
    elements = min(max(length * elements_per_token // _SLABS, _MIN_ELEMENTS), _MAX_ELEMENTS)
    step = max(elements // (elements_per_token * multiple), 1) * multiple
    return [slice(start, start + step) for start in range(0, length, step)]
