"""Each array of `explain` must rebuild, or predict a change in, what the host's own prediction computed."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from mm_ssm.analysis import explain
from mm_ssm.analysis.insides.hamsa import by_frequency
from mm_ssm.ops import affinity_aggregate, selective_scan, slabs, spectral_mix
from tests.analysis.explained import GEOSEMBA, HYBRID, PLAIN, classifier, load, picture, segmentor, watch
from tests.isolation import forget_runs

POINT = 44, 37


def close(found, expected):
    assert_close(found, expected, rtol=1e-3, atol=1e-4 * float(expected.abs().max()))


def blocks_of(loaded, path, having):
    """For each block that has the array: its module, arrays and cell, and its input and output in a prediction."""
    calls = watch(loaded, path)[1]
    found = [
        (
            loaded.model.get_submodule(name),
            {k: torch.tensor(v) for k, v in one.arrays.items()},
            one.cell,
            *calls[name][0],
        )
        for name, one in explain(loaded, path, point=POINT, blocks='all').blocks.items()
        if having in one.arrays
    ]
    assert found
    return found


@pytest.fixture(scope='module')
def cpm_blocks(tmp_path_factory):
    forget_runs()
    folder = tmp_path_factory.mktemp('geosemba')
    return blocks_of(load(folder, segmentor()), picture(folder), 'steps')


@torch.no_grad()
def test_groups_are_the_nearest_centres_and_steer_the_steps(cpm_blocks):
    assert len(cpm_blocks) == 5 and len(cpm_blocks[0][1]['groups'].unique()) > 1
    for block, arrays, _, x, _ in cpm_blocks:
        z = block.norm(x)
        cosines = F.cosine_similarity(z[0, :, :, None], block.ssr.grouping.centres, dim=-1)
        assert torch.equal(arrays['groups'], cosines.argmax(-1))
        close(arrays['steps'].flatten(0, 1), block.ssr(z)[0][0])


@torch.no_grad()
def test_the_affinities_and_scan_weights_rebuild_the_blocks_output(cpm_blocks):
    for block, arrays, cell, x, output in cpm_blocks:
        z, car = block.norm(x), block.car
        macro, local, query, key, value = car.operands(z)
        gathered = affinity_aggregate(query, key, car.remap, value, car.keep, backend='reference').reshape(z.shape)
        close(torch.einsum('rg,rgd->gd', arrays['gathered'].flatten(0, 1), value[0]).flatten(), gathered[0][cell])
        assert (arrays['kept'].sum((0, 1)) == car.keep).all()
        sparse = (arrays['scores'] * arrays['kept']).flatten(0, 1)
        close((car.remap @ sparse).softmax(0), arrays['gathered'].flatten(0, 1))

        scores = torch.einsum('lgd,sgd->slg', query[0], key[0]) / query.shape[-1] ** 0.5
        row, column = (int((index + 0.5) / size * car.key_size) for index, size in zip(cell, x.shape[1:3], strict=True))
        close(arrays['affinity'].flatten(0, 1), scores[row * car.key_size + column])

        u = (macro * (gathered + local))[0]
        y = (arrays['scan'] * u).sum((0, 1)) + block.D_skip * (z[0] if block.skip == 'z' else u)[cell]
        middle = x[0][cell] + block.project(y)
        close(middle + block.mlp(middle), output[0][cell])


@pytest.mark.parametrize('slab', [2**20, 100])
def test_scan_weights_are_the_jacobian_of_the_reference(tmp_path, monkeypatch, slab):
    monkeypatch.setattr(slabs, '_MIN_ELEMENTS', slab)
    block, arrays, (row, column), x, _ = blocks_of(load(tmp_path, segmentor()), picture(tmp_path), 'scan')[0]
    _, B, C = block.ssr(block.norm(x))
    delta = arrays['steps'].flatten(0, 1)[None]
    u = torch.zeros_like(delta, requires_grad=True)
    y = selective_scan(u, delta, block.A, B, C, backend='reference')[0, row * x.shape[2] + column]
    close(arrays['scan'].flatten(0, 1), torch.autograd.grad(y.sum(), u)[0][0])


def in_order(array):
    """Undo `by_frequency`."""
    height, width = array.shape[:2]
    return array.flatten(0, 1)[by_frequency(torch.arange(height * width), height, width).flatten().argsort()]


@pytest.mark.parametrize('without', [None, 'pulse_gate', 'kernel', 'sagu_gate', 'gating_branch'])
def test_filters_and_gates_rebuild_the_spectral_blocks(tmp_path, without):
    backbone = HYBRID | ({without: False} if without else {})
    blocks = blocks_of(load(tmp_path, classifier(backbone=backbone)), picture(tmp_path), 'mixing')
    missing = {'kernel': {'taps', 'response'}, 'gating_branch': {'branch_gate'}, None: set()}.get(without, {without})
    for block, arrays, cell, x, output in blocks:
        assert {'taps', 'response', 'pulse_gate', 'sagu_gate', 'branch_gate'} - set(arrays) == missing
        hss, sass, grid = block.requires_grad_(False).mixer, block.mixer.sass, x.shape[1:3]
        u = F.silu(hss.w_u(block.norm1(x))).flatten(1, 2)
        pulse, response, gate = (
            in_order(arrays[key]) if key in arrays else 1 for key in ('pulse_gate', 'response', 'sagu_gate')
        )

        def mix(u, factor=pulse * response, gate=gate, w_1=sass.w_1, grid=grid):
            spectrum = (torch.fft.fft(u[0], dim=0) * factor) @ w_1.cfloat() * gate
            return torch.fft.ifft(spectrum, dim=0).real.unflatten(0, grid)

        mixed, psi = mix(u), None if sass.psi is None else sass.kernel(*grid)
        expected = spectral_mix(u, psi, sass.w_g, sass.b_g, sass.w_1, sass.w_2, backend='reference')
        close(mixed.flatten(0, 1), expected[0])
        middle = x + hss.w_o(hss.w_y(mixed) * arrays.get('branch_gate', 1))
        close(middle + block.ffn(block.norm2(middle)), output)

        size = mix(u.requires_grad_())[cell].norm()
        weights = torch.autograd.grad(size, u)[0][0].unflatten(0, grid)
        close(arrays['mixing'], weights)
        close(arrays['attention'][..., 0], weights.norm(dim=-1) / weights.norm(dim=-1).sum())


def test_taps_are_the_response_to_one_token(tmp_path):
    for block, arrays, _, x, _ in blocks_of(load(tmp_path, classifier()), picture(tmp_path), 'taps'):
        (_, height, width, channels), impulse = x.shape, torch.zeros_like(x)
        impulse[0, height // 2, width // 2] = 1
        real, imaginary = block.mixer.sass.kernel(height, width).detach()
        for psi, taps in ((real, imaginary), arrays['taps'].real), ((imaginary, real), arrays['taps'].imag):
            options = torch.stack(psi), None, None, torch.eye(channels), None
            close(taps.flatten(0, 1), spectral_mix(impulse.flatten(1, 2), *options, backend='reference')[0])


@pytest.mark.parametrize('grid', [(8, 12), (7, 9), (12, 5)])
@pytest.mark.parametrize('cycles', [(0, 0), (2, 0), (0, 2), (-2, 1), (1, -2)])
def test_a_wave_is_drawn_at_its_frequency(grid, cycles):
    y, x = (torch.arange(size) * count / size for size, count in zip(grid, cycles, strict=True))
    drawn = by_frequency(torch.fft.fft(torch.exp(2j * np.pi * (y[:, None] + x)).flatten()).abs(), *grid)
    assert divmod(int(drawn.argmax()), grid[1]) == (grid[0] // 2 + cycles[0], grid[1] // 2 + cycles[1])


def test_attention_rebuilds_the_attention_blocks_and_the_class_token(tmp_path):
    loaded = load(tmp_path, classifier(backbone=dict(PLAIN, attention_layers=(0, 1))))
    *layers, (pool, pooled, _, tokens, token) = blocks_of(loaded, picture(tmp_path), 'attention')
    loaded.model.requires_grad_(False)

    def gather(weights, value):
        return (weights[..., None] * value.unflatten(-1, (weights.shape[-1], -1))).sum(0).flatten()

    assert len(layers) == 2
    for block, arrays, cell, x, _ in layers:
        z = block.norm1(x)
        value = block.mixer.qkv(z).flatten(0, 2).chunk(3, 1)[2]
        close(block.mixer.project(gather(arrays['attention'].flatten(0, 1), value)), block.mixer(z)[0][cell])
    weights, mean = pooled['attention'].flatten(0, 1), tokens[0].mean(0, keepdim=True)
    value = pool.key_value(pool.norm1(torch.cat([mean, tokens[0]]))).chunk(2, 1)[1]
    middle = mean + pool.project(gather(torch.cat([1 - weights.sum(0, keepdim=True), weights]), value))
    close(middle + pool.ffn(pool.norm2(middle)), token)


@pytest.mark.parametrize('settings', [segmentor(), classifier(backbone=PLAIN)], ids=['geosemba', 'hamsa'])
def test_fields_are_the_change_that_a_pixel_makes(tmp_path, settings):
    loaded = load(tmp_path, settings)
    found = explain(loaded, picture(tmp_path), point=POINT, blocks='backbone.stages.1')
    model, inputs, outputs = loaded.model.double(), torch.tensor(found.inputs).double(), []
    model.backbone.stages[1][0].register_forward_hook(lambda module, x, y: outputs.append(y))
    row, column = found.frame.index(POINT)
    pixels = [(row, column), (row - 5, column + 3), (2, 3)]
    nudges = torch.zeros(len(pixels), 3, *inputs.shape, dtype=torch.float64)
    for index, pixel in enumerate(pixels):
        nudges[(index, range(3), range(3), *pixel)] = 1e-6
    with torch.no_grad():
        logits = model(torch.cat([inputs[None], inputs + nudges.flatten(0, 1)]), mode='tensor')
    best = (logits[..., row, column] if logits.ndim == 4 else logits).topk(2).values
    block = found.blocks['backbone.stages.1.0']
    targets = outputs[0][:, block.cell[0], block.cell[1]].abs().sum(1), best[:, 0] - best[:, 1]
    for one, target in zip((block, found.blocks['output']), targets, strict=True):
        changes = ((target[1:] - target[0]) / 1e-6).view(-1, 3).norm(dim=1)
        assert changes.min() > 0
        np.testing.assert_allclose([one.arrays['field'][pixel] for pixel in pixels], changes, rtol=5e-3)


def test_a_plain_scan_sees_nothing_below_the_point(tmp_path):
    settings = segmentor([], GEOSEMBA | dict(ssr=False, car=False))
    found = explain(load(tmp_path, settings), picture(tmp_path), point=(30, 21))
    field = found.blocks['backbone.stages.0.1'].arrays['field']
    assert field[:20].all() and field[20:24, :32].all() and not field[24:].any() and not field[20:, 32:].any()
