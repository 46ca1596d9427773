import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mm_ssm.layers import SASS
from mm_ssm.ops import spectral_mix
from tests.ops.op_contract import needs_dynamo, quick_property

sides = st.tuples(st.integers(1, 9), st.integers(1, 9))


def uncached(sass, x):
    arguments = sass.kernel(*x.shape[1:3]), sass.w_g, sass.b_g, sass.w_1, sass.w_2
    return spectral_mix(x.flatten(1, 2), *arguments, backend='reference').view_as(x)


@quick_property
@given(grid=sides, size=sides)
def test_each_tap_that_fits_goes_to_its_displacement_and_the_rest_is_zero(grid, size):
    sass, (height, width) = SASS(2, grid), size
    expected = torch.zeros(2, height * width, 2)
    for dy in range(-(min(grid[0], height) // 2), (min(grid[0], height) + 1) // 2):
        for dx in range(-(min(grid[1], width) // 2), (min(grid[1], width) + 1) // 2):
            expected[:, (dy * width + dx) % (height * width)] = sass.psi[:, dy + grid[0] // 2, dx + grid[1] // 2]
    torch.testing.assert_close(sass.kernel(*size), expected / (grid[0] * grid[1]) ** 0.5)


@pytest.mark.parametrize('size', [(7, 7), (8, 13), (30, 9)], ids=str)
@torch.no_grad()
def test_a_tap_moves_a_point_equally_far_on_any_map(size):
    sass = SASS(1, (5, 6), pulse_gate=False, sagu_gate=False)
    sass.psi.zero_()[0, 2 + 1, 3 - 2] = 30**0.5
    sass.w_1.fill_(1)
    x = torch.zeros(1, *size, 1)
    x[0, 3, 4] = 1
    torch.testing.assert_close(sass(x), x.roll((1, -2), (1, 2)), atol=1e-5, rtol=0)


def test_a_map_of_another_width_is_refused():
    with pytest.raises(ValueError, match='do not fit tokens'):
        SASS(4, (5, 5))(torch.randn(1, 5, 5, 32))


@torch.no_grad()
def test_the_spectrum_is_computed_once_for_a_size():
    sass = SASS(4, (5, 5))
    assert sass.spectrum(6, 4) is sass.spectrum(6, 4)
    assert sass.state_dict().keys() == {'psi', 'w_g', 'b_g', 'w_1', 'w_2'}


@pytest.mark.parametrize(
    'change',
    [
        lambda sass: sass.psi.mul_(2),
        lambda sass: sass.psi.data.copy_(torch.randn_like(sass.psi)),
        lambda sass: sass.load_state_dict(SASS(4, (3, 9)).state_dict()),
        lambda sass: setattr(sass, 'psi', torch.nn.Parameter(torch.randn(2, 3, 3, 4))),
        lambda sass: sass.double(),
        lambda sass: sass(torch.randn(1, 4, 6, 4)),
    ],
    ids=['in-place', 'data', 'load', 'replace', 'dtype', 'same-length'],
)
@torch.no_grad()
def test_the_cache_is_never_stale(change):
    sass, x = SASS(4, (5, 5)).eval(), torch.randn(2, 6, 4, 4)
    sass(x)
    change(sass)
    x = x.to(sass.psi.dtype)
    torch.testing.assert_close(sass(x), uncached(sass, x))


@pytest.mark.parametrize('frozen', [False, True])
@pytest.mark.parametrize('mode', [torch.no_grad, torch.inference_mode])
def test_gradients_are_right_after_a_cached_call(mode, frozen):
    sass, x = SASS(4, (5, 5)).eval().requires_grad_(not frozen), torch.randn(2, 6, 4, 4, requires_grad=True)
    with mode():
        sass(x)
    leaves = [x] if frozen else [x, sass.psi]
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), leaves) for out in (sass(x), uncached(sass, x))))


@needs_dynamo
@torch.no_grad()
def test_a_compiled_layer_follows_its_weights():
    sass, x = SASS(4, (5, 5)).eval(), torch.randn(2, 6, 4, 4)
    sass(x)
    torch.compiler.reset()
    compiled = torch.compile(sass, fullgraph=True, backend='aot_eager')
    for _ in range(2):
        torch.testing.assert_close(compiled(x), uncached(sass, x))
        sass.psi.data.normal_()
