import copy
import math
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from mm_ssm.layers import SSR
from mm_ssm.layers.prototypes import PrototypeGrouping
from mm_ssm.layers.ssr import DELTA_MAX, DELTA_MIN

WIDTH, STATES, M = 12, 4, 7


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def by_the_equations(ssr, z):
    """One image, one group at a time."""
    height, width, _ = z.shape
    tokens = z.flatten(0, 1)
    places = torch.cartesian_prod((torch.arange(height) + 0.5) / height, (torch.arange(width) + 0.5) / width).to(z)
    group = F.cosine_similarity(tokens[:, None], ssr.grouping.centres, dim=-1).argmax(1)
    present = group.unique().tolist()
    assert 1 < len(present) < M
    g = {k: places[group == k].mean(0) for k in present}
    n = {k: ssr.grouping.node(torch.cat([tokens[group == k].mean(0) + ssr.grouping.embedding[k], g[k]])) for k in g}
    nodes, context = torch.stack(list(n.values())), {}
    for k in present:
        weights = torch.stack([0.5 ** (M * (g[k] - g[q]).abs().sum()) for q in present]).softmax(0)
        context[k] = ssr.nexus.fuse(n[k] * ssr.nexus.semantic(nodes.mean(0)) + weights @ nodes)
    joined = torch.cat([tokens, torch.stack([context[k] for k in group.tolist()])], dim=1)
    gates = ssr.gates
    hidden = F.gelu(F.linear(joined, torch.cat([gates.token.weight, gates.prototype.weight], 1), gates.token.bias))
    B, C, low_rank = ssr.project(tokens).split(ssr.sizes, dim=1)
    delta = (
        F.softplus(low_rank @ ssr.delta_weight.T + ssr.delta_bias) * gates.channels(hidden).tanh().softmax(1) * WIDTH
    )
    state_gate = gates.states(hidden).tanh().softmax(1) * STATES
    return delta.clamp(1e-4, 10), B * state_gate, C * state_gate


def test_follows_the_equations_with_empty_groups():
    ssr, z = SSR(WIDTH, STATES, M).double().eval(), torch.randn(3, 2, 3, WIDTH, dtype=torch.float64)
    for image, *actual in zip(z, *ssr(z), strict=True):
        torch.testing.assert_close(actual, by_the_equations(ssr, image), atol=1e-7, rtol=1e-7)


def test_uniform_gates_leave_mambas_own_parameters():
    refined, plain = SSR(WIDTH, STATES, M), SSR(WIDTH, STATES, M, refine=False)
    plain.load_state_dict(refined.state_dict(), strict=False)
    for parameter in (*refined.gates.channels.parameters(), *refined.gates.states.parameters()):
        parameter.data.zero_()
    z = torch.randn(2, 5, 4, WIDTH)
    torch.testing.assert_close(refined(z), plain(z))


def test_steps_start_log_uniform():
    delta = SSR(2048, STATES, M, refine=False)(torch.zeros(1, 1, 1, 2048))[0].log10()
    assert -3.001 < delta.min() < -2.99 and -1.01 < delta.max() < -0.999
    assert delta.median().item() == pytest.approx(-2, abs=0.1)


def test_steps_stay_within_their_bounds_for_huge_inputs():
    delta = SSR(WIDTH, STATES, M)(torch.randn(2, 9, 9, WIDTH) * 1e3)[0]
    assert (delta.min().item(), delta.max().item()) == pytest.approx((DELTA_MIN, DELTA_MAX))


def test_no_weights_make_a_gate_amplify_by_more_than_e_squared():
    gates = SSR(256, 16, M).gates
    for parameter in gates.parameters():
        parameter.data.normal_(0, 10)
    for gate in gates(torch.randn(2, 50, 256), torch.eye(M)[[0] * 50], torch.randn(2, M, 256)):
        assert math.exp(-2) < gate.min() < 1 < gate.max() < math.exp(2)


def test_centres_follow_eq_26_and_stay_bounded_as_in_eq_27():
    grouping = PrototypeGrouping(WIDTH, M).double()
    grouping(torch.randn(2, 6, 6, WIDTH).double())
    for updates in 1, 2, 50, 999, 10**6:
        grouping.updates.fill_(updates)
        before, z = grouping.centres.clone(), torch.randn(1, 2, 3, WIDTH).double() * math.exp(torch.randn(()) * 3)
        members = grouping(z)[0][0].bool()
        decay = min(0.999, updates / (updates + 1))
        for k, centre in enumerate(grouping.centres):
            estimate = z.flatten(0, 2)[members[:, k]].mean(0) if members[:, k].any() else before[k]
            torch.testing.assert_close(centre, decay * before[k] + (1 - decay) * estimate, atol=1e-5, rtol=1e-5)
            assert centre.norm() <= max(before[k].norm(), estimate.norm()) + 1e-12


def test_the_first_batch_replaces_every_random_centre():
    grouping, token = PrototypeGrouping(WIDTH, M), torch.randn(WIDTH)
    grouping(token.expand(2, 3, 3, WIDTH))
    torch.testing.assert_close(grouping.centres, token.expand(M, WIDTH))


@pytest.mark.parametrize('case', ['eval', 'nan', 'inf'])
@pytest.mark.parametrize('trained', [False, True])
def test_centres_stay_in_eval_and_after_a_non_finite_batch(case, trained):
    grouping, z = PrototypeGrouping(WIDTH, M), torch.randn(2, 4, 4, WIDTH)
    if trained:
        grouping(z)
    before = copy.deepcopy(grouping.state_dict())
    if case != 'eval':
        z[1, 2, 3, 4] = float(case)
    grouping.train(case != 'eval')(z * 2)
    torch.testing.assert_close(grouping.state_dict(), before, atol=0, rtol=0)


@pytest.mark.skipif(torch.__version__ < '2.2', reason='this torch has no float16 layers on a CPU')
def test_half_precision_neither_overflows_nor_miscounts():
    z = torch.ones(1, 300, 300, WIDTH)  # more tokens in one group than float16 can count
    grouping = PrototypeGrouping(WIDTH, M).eval()
    _, nodes, centroids, _ = grouping(z)
    _, half_nodes, half_centroids, _ = grouping.half()(z.half())
    torch.testing.assert_close((half_nodes.float(), half_centroids), (nodes, centroids), atol=5e-3, rtol=0)


ONE_RANK = """
import sys, torch, torch.distributed as dist
from mm_ssm.layers.prototypes import PrototypeGrouping
folder, rank = sys.argv[1], int(sys.argv[2])
state, batches = torch.load(f'{folder}/start.pt')
grouping = PrototypeGrouping(*reversed(state['centres'].shape))
grouping.load_state_dict(state)
dist.init_process_group('gloo', f'file://{folder}/store', rank=rank, world_size=2)
for batch in batches:
    grouping(batch[rank, None])
torch.save(grouping.centres, f'{folder}/{rank}.pt')
dist.destroy_process_group()
"""


def test_two_ranks_reach_the_centres_of_one_process_with_the_whole_batch(tmp_path):
    grouping, batches = PrototypeGrouping(WIDTH, M), torch.randn(3, 2, 9, 9, WIDTH)
    torch.save((grouping.state_dict(), batches), tmp_path / 'start.pt')
    ranks = [subprocess.Popen([sys.executable, '-c', ONE_RANK, tmp_path, rank]) for rank in '01']
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    for batch in batches:
        grouping(batch)
    first, second = (torch.load(tmp_path / f'{rank}.pt') for rank in range(2))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, grouping.centres)
