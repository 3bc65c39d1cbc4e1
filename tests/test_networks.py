"""Each network's own mechanism, and the trainer that they share."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from checkpoints import make
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal, zscore
from support import need_module, toy_source, waves

from shad_datasets import run
from shad_datasets.detectors.registry import METHODS
from shad_datasets.detectors.windows import Windows
from shad_datasets.running.costs import MemoryMeter

if find_spec("torch"):
    import torch

TRAIN, TEST = waves(400, 1), waves(128, 2)


def trained(name, **params):
    return make(name, **{"epochs": 1} | params).fit(TRAIN)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def disturbed(values, metric):
    values = values.copy()
    values[:, metric] = np.random.default_rng(0).permutation(values[:, metric])
    return values


def informs_others(detector):
    """Whether a change to metric 0 reaches the errors of the other metrics."""
    return not np.allclose(detector.attribute(disturbed(TEST, 0))[:, 1:], detector.attribute(TEST)[:, 1:], atol=1e-4)


def assert_close(actual, expected, atol=1e-4):
    torch.testing.assert_close(actual, expected, atol=atol, rtol=1e-3)


def test_vae_draws_its_code_and_pulls_it_to_the_prior():
    free, held = (trained("vae", epochs=4, kl_weight=weight).network_ for weight in (0.0, 1.0))
    rows = noise(64, 1, 6)
    assert held(rows)[1].mean() < 0.8 * free(rows)[1].mean()
    held.train()
    assert not torch.equal(held(rows)[0], held(rows)[0])


def test_dagmm_scores_by_a_mixture_that_trains_with_the_autoencoder():
    network, rows = trained("dagmm").network_.requires_grad_(False), noise(50, 1, 6)
    components = zip(network.shares.numpy(), network.means.numpy(), network.covariances.double().numpy())
    density = sum(share * multivariate_normal(*rest).pdf(network(rows)[1]) for share, *rest in components)
    assert np.ptp(network.errors(rows).sum(dim=(1, 2)).numpy() + np.log(density)) < 0.05
    plain = trained("dagmm", energy_weight=0.0).network_
    assert not torch.equal(plain.encoder[0].weight, network.encoder[0].weight)


def test_lstmed_decodes_backwards_and_scores_from_the_state_alone():
    network, windows = trained("lstmed").network_.requires_grad_(False), noise(1, 8, 6)
    changed = windows.clone()
    changed[:, 4] += 1
    assert not torch.equal(network(changed)[:, -1], network(windows)[:, -1])
    for parameter in network.encoder.parameters():
        parameter.zero_()
    assert torch.equal(network(changed), network(windows))
    network.train()
    assert (network(changed) != network(windows)).any(dim=2)[0].tolist() == [True] * 4 + [False] * 4


def test_torsk_remembers_and_adapts():
    steps = np.arange(400)
    # One value of a sine does not say which way it is going, so only the reservoir can forecast it.
    values = np.sin(2 * np.pi * steps / np.where(steps < 200, 8, 12))[:, None]

    def errors(radius):
        detector = make("torsk", frame=1, spectral_radius=radius, ridge=1e-4).fit(values[:200])
        return detector._frame_errors(values)

    usual, onset, later = (errors(0.9)[rows].mean() for rows in (slice(100, 200), slice(200, 215), slice(300, 400)))
    assert max(usual, later) < 0.2 * onset
    assert usual < 0.2 * errors(0.0)[100:200].mean()


def test_dlinear_has_one_layer_for_the_trend_and_one_for_the_rest():
    network, windows = trained("dlinear", moving_average=5).network_, noise(3, 32, 6)
    trend = torch.from_numpy(uniform_filter1d(windows.mT, 5, mode="nearest"))
    rebuilt = network.layer.trend(trend) + network.layer.season(windows.mT - trend)
    assert_close(network.errors(windows), (rebuilt.mT - windows) ** 2)


def test_nlinear_ignores_a_shift_of_level():
    detector = trained("nlinear")
    np.testing.assert_allclose(detector.score(TEST + 5 * TRAIN.std(axis=0)), detector.score(TEST), rtol=1e-3)


def test_patchtst_attends_between_the_patches_of_one_metric():
    detector, seen = trained("patchtst"), []
    assert not informs_others(detector)
    layer = detector.network_.layers[1]
    layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    detector.score(TEST[:32])
    assert seen[0].shape == (6, 4, 8)
    changed = seen[0].clone()
    changed[:, 0] += 1
    assert not torch.allclose(layer(changed)[:, 2], layer(seen[0])[:, 2])


def test_itransformer_attends_between_metrics_in_any_order():
    detector, windows = trained("itransformer"), noise(2, 32, 6)
    assert informs_others(detector)
    assert_close(detector.network_(windows.flip(2)), detector.network_(windows).flip(2))


@pytest.mark.parametrize("kernel", [4, 9, 71])
def test_modern_tcn_convolves_widely_and_mixes_metrics(kernel):
    detector = trained("modern_tcn", kernel=kernel, small_kernel=1, width=2)
    assert informs_others(detector)
    block, tokens = detector.network_.blocks[0], noise(6, 2, 3, 7)
    series = tokens.flatten(0, 1)
    padded = torch.nn.functional.pad(series.transpose(0, 1), (kernel // 2, (kernel - 1) // 2))
    plain = torch.conv1d(padded, block.large.weight[:, None], groups=12).transpose(0, 1)
    assert_close(block.large(series), block.large.norm(plain[None])[0])
    changed = tokens.clone()
    changed[..., 0] += 1
    assert (block(changed) != block(tokens)).flatten(0, 2).any(dim=0).sum() == min(7, kernel // 2 + 1)


def test_duet_routes_each_series_and_links_only_the_alike():
    network, steps = make("duet", epochs=1).fit(TRAIN[:, :4]).network_, torch.arange(32.0)
    waves = [(2 * torch.pi * steps / period + phase).sin() for period in (4, 16) for phase in (0, 1)]
    series = torch.stack(waves)[None]
    gates, _ = network.router(series)
    assert (gates > 0).sum(dim=2).tolist() == [[1] * 4]
    assert_close(gates.sum(dim=2), torch.ones(1, 4))
    alike = torch.block_diag(torch.ones(2, 2), torch.ones(2, 2))
    assert torch.equal(network.sampler(network.link_logits(series))[0].round(), alike)
    before = network(series.mT)[0]
    with torch.no_grad():
        for expert in set(range(4)) - set(gates.argmax(dim=2).flatten().tolist()):
            network.experts[expert].trend.bias += 100
    assert_close(network(series.mT)[0], before)


def test_a_cut_link_is_scored_as_its_authors_do_and_keeps_a_gradient():
    need_module("torch")
    from shad_datasets.detectors.neural.attention import attend

    query, key, value = noise(3, 2, 1, 4, 4)
    links = torch.eye(4).expand(2, 4, 4).clone().requires_grad_()
    attended = attend(query, key, value, links=links)
    assert_close(attended, value[:, 0], atol=1e-2)
    assert torch.autograd.grad(attended.sum(), links)[0][:, 0, 1].abs().min() > 0


def test_catch_learns_which_metrics_inform_which():
    detector = trained("catch")
    assert not torch.equal(detector.network_.linker.weight, trained("catch", epochs=0).network_.linker.weight)
    for bias, linked in ((100, True), (-100, False)):
        detector.network_.sampler.noise.fill_(bias)
        assert informs_others(detector) == linked


def test_catchs_clustering_loss_rewards_links_between_metrics_that_point_the_same_way():
    need_module("torch")
    from shad_datasets.detectors.neural.catch import _clustering_loss

    heads = torch.tensor([[1.0, 0], [5, 0], [0, 1], [0, 3]])[None, None]
    right = torch.block_diag(torch.ones(2, 2), torch.ones(2, 2))[None]
    wrong = torch.eye(2).repeat(2, 2)[None]
    # Each has 4 of the 12 links. The wrong ones leave half of each metric's weight unlinked, whatever its length.
    assert _clustering_loss(heads, heads, right).item() == pytest.approx(0.5 / 3, abs=1e-4)
    assert _clustering_loss(heads, heads, wrong).item() == pytest.approx(0.5 / 3 + np.log(2), abs=1e-4)


def test_catch_adds_the_spectral_error_of_the_inner_windows():
    network, windows = trained("catch").network_, noise(2, 32, 6)
    misses = network(windows)[0] - windows
    spectral = torch.fft.fft(misses.unfold(1, 8, 1)).abs().mean(dim=3)
    assert_close(network.errors(windows)[:, 12], misses[:, 12] ** 2 + 0.05 * spectral[:, 5:13].mean(dim=1))


def test_dcdetector_equals_the_row_by_row_maps_and_its_views_pull_apart():
    network, windows = trained("dcdetector", window=12, patches=(3,), width=16).network_, noise(2, 12, 6)
    series = ((windows - windows.mean(1, True)) / windows.std(1, correction=0, keepdim=True)).mT.flatten(0, 1)

    def attention(embedding, count):
        tokens = embedding(series.unflatten(1, (count, -1)))
        query, key = (layer(tokens).unflatten(2, (2, 8)).transpose(1, 2) for layer in (network.query, network.key))
        return (query @ key.mT / 8**0.5).softmax(dim=3).unflatten(0, (2, 6)).mean(dim=1)

    first = attention(network.between[0], 4).repeat_interleave(3, 2).repeat_interleave(3, 3)
    second = attention(network.within[0], 3).repeat(1, 1, 4, 4) / 4

    def divergence(one, other):
        return ((one - other) * ((one + 1e-4).log() - (other + 1e-4).log())).sum(dim=3).mean(dim=1)

    assert_close(network.errors(windows).sum(dim=2), (-50 * divergence(first, second)).softmax(dim=1))
    contest = (divergence(first.detach(), second) - divergence(first, second.detach())).mean()
    assert_close(*(torch.autograd.grad(loss, network.query.weight)[0] for loss in (contest, network.loss(windows))))


def test_dualtf_puts_spectral_errors_on_the_rows_of_their_inner_windows():
    network, windows = trained("dualtf", temperature=0.0).network_.requires_grad_(False), noise(1, 32, 6)
    changed = windows.clone()
    changed[:, 13] += 20
    before, after = network(windows), network(changed)
    assert (after - before)[0, :, :, 1].sum(dim=1).topk(12).indices.sort().values.tolist() == list(range(8, 20))
    # The spectra are one sequence, so even the last inner window hears of it.
    assert not torch.allclose(after[0, -1, :, 1], before[0, -1, :, 1], rtol=1e-3, atol=0)
    assert_close(network.errors(changed), (after / network.ranges).sum(dim=3))
    assert not torch.equal(
        network.frequency.head[1].weight, trained("dualtf", epochs=0).network_.frequency.head[1].weight
    )


def test_tranad_conditions_its_second_decoder_on_the_firsts_errors():
    network, windows = trained("tranad").network_, noise(4, 8, 6)
    last, first, second = network(windows)
    for epoch, rebuilt in ((1, first), (10**6, second)):
        ((loss, _),) = network.objectives(windows, epoch)
        assert_close(loss, (rebuilt - last).square().mean())
    network.second.own.output.bias.data += 1
    _, same, changed = network(windows)
    assert torch.equal(same, first)
    network.first.own.output.bias.data += 1
    assert not torch.allclose(network(windows)[2], changed)


def test_contraad_joins_two_views_and_holds_each_row_to_its_boundary():
    network, windows = trained("contraad").network_.requires_grad_(False), noise(1, 100, 6)
    rows = network.represent(windows)[0].numpy()
    distances = np.abs(zscore(cdist(rows, rows).sum(axis=1), ddof=1))
    boundary = softmax(windows[0].numpy(), axis=0).sum(axis=1)
    expected = np.where(distances > boundary, distances, boundary - distances).sum()
    assert network.loss(windows).item() == pytest.approx(expected, rel=1e-2)
    np.testing.assert_allclose(network.errors(windows)[0].sum(dim=1), softmax(distances), rtol=1e-2)
    changed = windows.clone()
    changed[:, 20] *= -1
    local = [network.represent(one) - network.encode(network.global_norm(one)) for one in (windows, changed)]
    assert ((local[0] - local[1]).abs().amax(dim=2) > 1e-4).nonzero()[:, 1].tolist() == [19, 20, 21]


def test_contraad_does_not_erase_a_single_metric():
    detector = make("contraad", epochs=0).fit(TRAIN[:, :1])
    assert not np.allclose(detector.score(TEST[:, :1]), detector.score(disturbed(TEST, 0)[:, :1]), rtol=1e-2)


def test_anomaly_transformers_one_pass_is_both_phases_of_the_minimax():
    need_module("torch")
    from shad_datasets.detectors.neural.layers import opposed, symmetric_kl

    series, prior = (part.softmax(dim=1).requires_grad_() for part in noise(2, 5, 7))
    phases = symmetric_kl(series.detach(), prior) - symmetric_kl(series, prior.detach())
    for expected, actual in zip(
        *(torch.autograd.grad(loss.sum(), (series, prior)) for loss in (phases, symmetric_kl(opposed(series), prior)))
    ):
        assert_close(actual, expected)


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 7), (7, 2)])
def test_the_embedding_is_a_circular_convolution(inputs, outputs):
    need_module("torch")
    from shad_datasets.detectors.neural.layers import NeighbourConvolution

    layer, rows = NeighbourConvolution(inputs, outputs), noise(3, 9, inputs)
    padded = torch.nn.functional.pad(rows.mT, (1, 1), mode="circular")
    assert_close(layer(rows), torch.conv1d(padded, layer.weight.unflatten(1, (3, -1)).mT).mT)


@pytest.mark.parametrize(
    "name, window", [("cnn", 2), ("cnn", 3), ("cnn", 24), ("lstm_ad", 10), ("omni_anomaly", 9), ("kan_ad", 9)]
)
@pytest.mark.parametrize("step", [1, 2, 40])
def test_work_that_overlapping_windows_share_changes_no_error(name, window, step):
    detector = trained(name, window=window)
    network, window = detector.network_.eval(), detector._span
    from shad_datasets.detectors.neural.overlap import overlaps, view_or_copy

    rows, starts = Windows(TEST.astype(np.float32), window), np.arange(3, len(TEST) - window, step)[:21]
    shared, copied = view_or_copy(rows, starts, "cpu"), torch.from_numpy(rows.take(starts))
    assert torch.equal(shared, copied)
    assert overlaps(shared) == (step < window) and not overlaps(copied) and not overlaps(copied[:, :-1])
    with torch.no_grad():
        assert_close(network.errors(shared), network.errors(copied))
        assert_close(network.loss(shared), network.loss(copied))


def test_our_product_and_transpose_equal_numpys_at_any_size_and_layout_and_write_nowhere_else():
    need_module("torch")
    from shad_datasets.detectors.neural.kernels.products import multiply, transpose

    rng = np.random.default_rng(0)
    for _ in range(400):
        (height, depth, width), adds = rng.integers(1, 50, 3), bool(rng.integers(2))
        left, right, whole = rng.normal(size=(3, 60, 60)).astype(np.float32)
        left, right = (left.T if rng.integers(2) else left)[2:, 2:], (right.T if rng.random() < 0.1 else right)[2:, 2:]
        left, right, expected = left[:height, :depth], right[:depth, :width], whole.copy()
        place = slice(3, 3 + height), slice(5, 5 + width)
        expected[place] = left @ right + (whole[place] if adds else 0)
        multiply(left, right, whole[place], adds)
        np.testing.assert_allclose(whole, expected, atol=2e-5)
        expected[3 : 3 + depth, 5 : 5 + height] = left.T
        transpose(left, whole[3 : 3 + depth, 5 : 5 + height])
        np.testing.assert_allclose(whole, expected, atol=2e-5)


def test_the_fused_end_of_a_layer_and_attention_from_one_row_equal_the_plain_ones(monkeypatch):
    need_module("torch")
    from shad_datasets.detectors.neural.attention import attend
    from shad_datasets.detectors.neural.kernels.added_norm import added_norm
    from shad_datasets.detectors.neural.layers import Dropout

    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    norm, dropout, outcomes = torch.nn.LayerNorm(19), Dropout(0.3), []
    norm.weight.data, both = noise(19), noise(2, 3, 5, 19).requires_grad_()
    for way in (lambda: added_norm(norm, *both, dropout), lambda: norm(both[0] + dropout(both[1]))):
        torch.manual_seed(0)
        outcomes.append(
            (out := way(), *torch.autograd.grad(out, [both, *norm.parameters()], noise(5, 3, 19).view_as(out)))
        )
    assert_close(*outcomes)
    query, key, value = noise(3, 4, 5, 6, 2)
    assert_close(attend(query[:, :, :1], key, value), attend(query, key, value)[:, :1])


@pytest.mark.parametrize("taps", [3, 5, 7])
@pytest.mark.parametrize("length", [1, 6, 13])
def test_a_convolution_by_points_equals_torchs(taps, length, monkeypatch):
    need_module("torch")
    from shad_datasets.detectors.neural.kernels import toom_cook

    monkeypatch.setattr(toom_cook, "batch_for", lambda _: 2)
    rows, weight = noise(5, length, 19).requires_grad_(), noise(21, 19, taps).requires_grad_()
    ours, plain = (
        (outputs, *torch.autograd.grad(outputs, (rows, weight), noise(5, length, 21)))
        for outputs in (toom_cook._Convolution.apply(rows, weight), torch.conv1d(rows.mT, weight, padding=taps // 2).mT)
    )
    assert_close(ours, plain, atol=5e-4)


@pytest.mark.parametrize("precision", ["float32", "float64"])  # only the first is compiled
def test_omni_anomalys_likelihood_and_its_gradient(precision):
    need_module("torch")
    from shad_datasets.detectors.neural.kernels.gaussian_head import GaussianHead

    precision = getattr(torch, precision)
    head, windows = GaussianHead(17, 19, 0.1).to(precision), noise(4, 30, 19).to(precision)
    hidden = 4 * noise(4, 30, 17).to(precision).requires_grad_()
    mean, spread = head(hidden).chunk(2, dim=2)
    normal = torch.distributions.Normal(mean, torch.nn.functional.softplus(spread) + 0.1)
    expected = -normal.log_prob(windows) - np.log(0.1 * np.sqrt(2 * np.pi))
    with torch.no_grad():
        assert_close(head.surprise(hidden, windows), expected)
    actual, plain = (
        (loss, *torch.autograd.grad(loss, [hidden, *head.parameters()]))
        for loss in (head.mean_surprise(hidden, windows), expected.mean())
    )
    assert_close(actual, plain)


def test_the_compiled_functions_equal_numpys_and_keep_nan():
    need_module("torch")
    from shad_datasets.detectors.neural.kernels import compiled

    values = np.float32([*np.linspace(-50, 50, 1001), -1e30, 1e30, np.nan])
    positive = np.float32([*np.geomspace(1e-30, 1e30, 1001), np.nan])
    with np.errstate(invalid="ignore"):
        cases = [
            (compiled.sigmoid, values, expit(values)),
            (compiled.tanh, values, np.tanh(values)),
            (compiled.softplus_and_slope, values, np.column_stack((np.logaddexp(0, values), expit(values)))),
            (compiled.log, positive, np.log(positive)),
        ]
    for function, given, expected in cases:
        np.testing.assert_allclose([function(value) for value in given], expected, rtol=1e-6, atol=3e-7)
    for given in (positive[:700], np.full(500, 1.99999, np.float32)):
        assert compiled.summed_logs(given) == pytest.approx(np.log(given, dtype=float).sum(), rel=1e-6)


COMPILED = {
    "autoencoder": [{"hidden": (20,)}, {"hidden": (33, 7), "window": 2}],
    "cnn": [{"window": 2}, {"window": 22, "channels": (9, 17, 5)}],
    "lstm_ad": [{}, {"hidden": 17}],
    "omni_anomaly": [{}, {"hidden": 17}],
    "usad": [{"hidden": 5}, {"hidden": 17}],
    "kan_ad": [{}],
    "patchtst": [{"dropout": 0}, {"width": 36, "heads": 2, "patch": 2, "stride": 1}],
    "tranad": [{}],
    "anomaly_transformer": [{"width": 32, "heads": 1, "window": 5}, {"width": 36, "heads": 2, "window": 19}],
    "paano": [{}, {"width": 32, "window": 13}],
}


@pytest.mark.parametrize("name, sizes", [(name, sizes) for name in COMPILED for sizes in COMPILED[name]])
@pytest.mark.parametrize("count", [3, 19])  # fewer and more than a product takes at once
def test_compiled_loops_give_what_torchs_operations_give(name, sizes, count, monkeypatch):
    """A GPU takes the other way, and so does double precision."""
    need_module("torch")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    detector = make(name, epochs=1, **sizes).fit(waves(400, 1, metrics=37))
    windows, outcomes = noise(count, detector._span, 37), []
    monkeypatch.setattr(torch.Tensor, "normal_", lambda draws: draws.copy_(noise(*draws.shape)))
    for precision in (torch.float32, torch.float64):
        network, outcome = copy.deepcopy(detector.network_).to(precision).train(), []
        torch.manual_seed(0)  # for dropout
        for loss, _ in network.objectives(windows.to(precision), 3):
            outcome += [loss, *torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)]
        with torch.no_grad():
            judge = network.eval() if name == "paano" else network.eval().errors  # it embeds, and has no errors
            outcomes.append([*outcome, *network.buffers(), judge(windows.to(precision))])
    # The bias of attention's keys has no gradient, so there only rounding is left to compare.
    floor = 1e-7 if name in ("patchtst", "tranad", "anomaly_transformer") else 0
    for compiled, plain in zip(*outcomes, strict=True):
        if plain.is_floating_point():
            assert_close(compiled.double(), plain, atol=1e-4 * plain.abs().max().item() + floor)


@pytest.mark.parametrize("name", ["lstm_ad", "fits", "usad"])
def test_a_loss_that_never_holds_the_whole_output_is_its_squared_error(name, monkeypatch):
    network, windows = trained(name, window=48).network_, noise(5, 48, 6)
    monkeypatch.setattr("shad_datasets.detectors.neural.losses.batch_for", lambda _: 2)
    if name == "usad":
        rows = network.unit(windows).flatten(1)
        misses = network(rows, network.first) - rows
    else:
        misses = network(windows) - (windows if name == "fits" else 0)
    actual, expected = (
        (loss, *torch.autograd.grad(3 * loss, list(network.parameters()), materialize_grads=True))
        for loss in (network.loss(windows), misses.square().mean())
    )
    assert_close(actual, expected, atol=1e-6)


def test_paano_learns_to_ignore_a_small_shift_and_remembers_normal_patches():
    detector, patches = trained("paano", window=8, epochs=4, n_neighbors=1), noise(16, 8, 6)
    network = detector.network_
    assert_close(network(5 * patches + 3), network(patches))
    assert detector.validation_losses_[0] > 0.4 > 0.1 > min(detector.validation_losses_)
    # With so few training patches all are remembered.
    assert detector.score(TRAIN).max() < 1e-6 < detector.score(TEST).min()
    np.testing.assert_allclose(detector.attribute(TEST).sum(axis=1), detector.score(TEST))
    assert len(make("paano", epochs=0).fit(waves(900, 0)).memory_) == 500


@pytest.mark.parametrize("name", ["paano", "dlinear", "catch"])
def test_a_causal_network_raises_no_alarm_for_lack_of_a_past_but_sees_an_early_fault(name):
    detector, early = trained(name, causal=True, epochs=2, window=32), TEST.copy()
    early[3] += 30
    rows, scores = detector.past_rows, detector.score(TEST)
    assert scores[:rows].max() < 2 * scores[rows:].max() < detector.score(early)[:rows].max()


@pytest.mark.parametrize("name", ["autoencoder", "paano", "vae"])
def test_the_callers_torch_modes_change_no_score_and_are_left_as_they_were(name):
    expected = trained(name).score(TEST)
    torch.set_default_dtype(torch.float64)
    try:
        for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
            with mode:
                np.testing.assert_array_equal(trained(name).score(TEST), expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_fits_in_several_threads_keep_to_their_seeds_and_leave_the_callers_random_state():
    def scores(seed):
        return trained("tranad", seed=seed).score(TEST)

    expected, state = [scores(seed) for seed in range(4)], torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(scores, range(4))), expected)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", ["autoencoder", "anomaly_transformer", "tranad"])
@pytest.mark.parametrize("causal", [False, True])
def test_a_huge_unscaled_value_is_an_alarm_in_scoring_and_refused_in_training(name, causal):
    detector, spiked = trained(name, scaling="none", causal=causal), TEST.copy()
    spiked[60, 2] = -1e300
    assert np.isfinite(detector.score(spiked)).all()
    assert detector.predict(spiked)[60] and detector.attribute(spiked)[60].argmax() == 2
    with pytest.raises(ValueError, match="cannot learn from values of 1e"):
        detector.fit(spiked)


def test_paanos_second_loss_fades():
    network, windows = trained("paano", window=8, epochs=0).network_.train(), noise(8, 18, 6)
    for network.progress, used in ((0.05, True), (0.1, False)):
        network.zero_grad()
        network.loss(windows).backward()
        assert (network.follows.weight.grad is not None) == used


def test_stream_vae_splits_drift_from_spikes_and_steers_its_divergence():
    detector, values = trained("stream_vae"), noise(2, 30, 8)
    network = detector.network_
    baseline, expected = network.streams.code_baseline, [values[:, 0]]
    for row in values.unbind(1)[1:]:
        expected.append(torch.lerp(row, expected[-1], baseline.inertia.sigmoid()))
    assert_close(baseline(values), torch.stack(expected, dim=1))
    untrained = trained("stream_vae", epochs=0).network_.streams
    for stream in ("drift", "spike"):
        assert (
            getattr(network.streams, stream).value.weight - getattr(untrained, stream).value.weight
        ).abs().max() > 1e-3
    weights = [trained("stream_vae", target_kl=target).network_.kl_weight for target in (1.0, 1e6)]
    assert weights[0] > 1e-4 > weights[1]


def test_kan_ad_forecasts_changes_of_one_metric_with_few_weights():
    detector = trained("kan_ad")
    assert not informs_others(detector)
    np.testing.assert_allclose(detector.score(TEST + 5 * TRAIN.std(axis=0)), detector.score(TEST), atol=1e-3)
    assert trained("kan_ad", window=96, epochs=0).n_parameters_ == 274
    past, turn = noise(1, 16), 2 * torch.pi * torch.arange(16) / 16
    basis = detector.network_.basis(past, 1)
    assert_close(basis[0], torch.stack((turn.cos(), (2 * turn).cos(), past[0].cos(), (2 * past[0]).cos(), past[0])))


@pytest.mark.parametrize(
    "name", [name for name, method in METHODS.items() if method.extra == "torch" and method.tiny.get("epochs")]
)
def test_a_network_that_trains_in_pieces_has_a_loss_that_allows_it(name):
    detector = trained(name, epochs=0)
    network, windows = detector.network_, noise(4, detector._span, 6)
    if network.separable:
        # Batch norm would tie the windows together in training only.
        assert not any("BatchNorm" in type(module).__name__ for module in network.modules())
        assert len(list(network.objectives(windows, 2))) == 1
        assert_close(network.loss(windows), (network.loss(windows[:1]) + 3 * network.loss(windows[1:])) / 4)


def test_training_in_pieces_changes_nothing(monkeypatch):
    whole = trained("anomaly_transformer", batch_size=8).score(TEST)
    monkeypatch.setattr("shad_datasets.detectors.neural.anomaly_transformer.batch_for", lambda _: 3)
    np.testing.assert_allclose(trained("anomaly_transformer", batch_size=8).score(TEST), whole, rtol=1e-2)


def test_anomaly_transformers_default_budget_grows_with_the_data():
    values, quick = waves(50_000, 0, metrics=1), {"window": 2, "width": 2, "heads": 1, "epochs": 1, "batch_size": 128}
    cases = ((values[:2000], 512), (values, 512), (values, 100))
    counts = [
        make("anomaly_transformer", windows_per_epoch=count, **quick).fit(rows).trained_windows_
        for rows, count in cases
    ]
    assert counts == [512, 624, 100]


def test_the_scoring_stride():
    detector = trained("nlinear")
    usual = detector.score(TEST)
    np.testing.assert_array_equal(detector.set_params(scoring_stride=8).score(TEST), usual)
    assert not np.allclose(detector.set_params(scoring_stride=1).score(TEST), usual)
    assert detector.set_params(scoring_stride=1000).score(TEST).all()


# TSPulse's own package makes one there, and then moves it.
@pytest.mark.parametrize("name", [name for name in METHODS if "epochs" in METHODS[name].tiny and name != "tspulse"])
def test_no_tensor_is_made_on_the_default_device(name):
    """On a GPU such a tensor would be on the wrong device. Here the default is made wrong, by setting it to `meta`."""
    detector = trained(name, epochs=0)
    network, windows = detector.network_, noise(4, detector._span, 6)
    with torch.device("meta"):
        scored = network(windows) if name == "paano" else network.errors(windows)
        results = [scored, *(loss for loss, _ in network.train().objectives(windows, 1))]
    assert {result.device.type for result in results} == {"cpu"}


@pytest.mark.parametrize("name", [name for name in METHODS if "epochs" in METHODS[name].tiny])
def test_budget_parameters_exist(name):
    detector = make(name)
    assert {"epochs", "windows_per_epoch"} <= set(detector.BUDGET_PARAMETERS) <= set(detector.get_params())


def test_a_network_counts_its_windows_and_weights():
    detector = trained("nlinear", epochs=3, windows_per_epoch=50)
    assert (detector.trained_windows_, detector.n_parameters_) == (150, 32 * 32 + 32)
    assert detector.set_params(epochs=0).fit(TRAIN).trained_windows_ == 0


def limit_memory(monkeypatch, most, error):
    """Make DLinear run out of memory on more than `most` windows."""
    kind = type(trained("dlinear", epochs=0).network_)
    errors = kind.errors

    def limited(network, windows):
        if len(windows) > most:
            raise error
        return errors(network, windows)

    monkeypatch.setattr(kind, "errors", limited)


def test_running_out_of_memory_halves_the_batch_and_the_result_says_so(monkeypatch):
    expected = trained("dlinear", batch_size=8).score(TEST)
    limit_memory(monkeypatch, 8, torch.OutOfMemoryError("CUDA"))
    np.testing.assert_allclose(trained("dlinear", batch_size=32).score(TEST), expected, rtol=1e-5)
    (row,) = run("dlinear(window=16, epochs=1, windows_per_epoch=64)", toy_source(1), out=None, workers=0).itertuples()
    assert row.status == "ok"
    assert "training batch halved to 8 (from 32)" in row.notes
    assert "scoring batch halved to 8 (from 256)" in row.notes


def test_what_halving_cannot_mend(monkeypatch):
    need_module("torch")
    with pytest.raises(RuntimeError) as refusal:
        torch.empty(2**60, dtype=torch.uint8)
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="use a smaller window"):
        limit_memory(patch, 0, refusal.value)
        trained("dlinear")
    limit_memory(monkeypatch, 8, RuntimeError("another fault"))
    with pytest.raises(RuntimeError, match="another fault"):
        trained("dlinear")


def test_tabs_schedule(monkeypatch):
    detector, steps = (
        make("dlinear", epochs=4, windows_per_epoch=None, batch_size=1000, decay=0.5, learning_rate=0.01),
        [],
    )
    step, tensor = torch.optim.Adam.step, type(detector)._tensor

    def watched_step(optimizer):
        steps.append((optimizer.param_groups[0]["lr"], sizes[-1]))
        step(optimizer)

    sizes = []
    monkeypatch.setattr(torch.optim.Adam, "step", watched_step)
    monkeypatch.setattr(type(detector), "_tensor", lambda *given: sizes.append(len(given[2])) or tensor(*given))
    detector.fit(TRAIN)
    assert steps == [(rate, 320 - 31) for rate in (0.01, 0.01, 0.005, 0.0025)]
    detector.set_params(shot="few").fit(TRAIN)
    assert steps[-1][1] == 14


def test_dropout_drops_its_share_and_keeps_the_mean():
    need_module("torch")
    from shad_datasets.detectors.neural.layers import Dropout

    torch.manual_seed(0)
    kept = Dropout(0.2)(torch.ones(50_000, 8))
    np.testing.assert_allclose((kept == 0).float().mean(dim=0), 0.2, atol=0.01)
    assert kept.mean().item() == pytest.approx(1, abs=0.005)


def test_a_gpus_peak_memory_is_reported(monkeypatch):
    peak, meter = [0], MemoryMeter()
    cuda = SimpleNamespace(is_initialized=lambda: True, device_count=lambda: 1, max_memory_allocated=lambda _: peak[0])
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    for peak[0], expected in ((0, None), (3 * 2**20, 3)):
        assert meter.peaks()["peak_gpu_memory_mb"] == expected


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("dlinear", {"device": "gpu"}, "no device 'gpu'"),
        ("dlinear", {"shot": "zero"}, "one of full, few"),
        ("patchtst", {"window": 8}, r"patch \(16\) must be at most window"),
        ("itransformer", {"heads": 3}, "multiple of heads"),
        ("dcdetector", {"patches": (5,)}, "sizes that divide window"),
        ("dualtf", {"inner_window": 40}, "must be at most window"),
        ("contraad", {"width": 6}, "twice heads"),
        ("modern_tcn", {"stride": 9}, "at most patch"),
        ("paano", {"window": 200}, "more than 402 rows, not 400"),
    ],
)
def test_mistakes(name, params, message):
    with pytest.raises(ValueError, match=message):
        trained(name, **params)


@pytest.mark.parametrize(
    ("name", "sizes", "message"),
    [
        ("stream_vae", {"window": 8, "latent": 3}, r"latent \(3\)"),
        ("paano", {"window": 8, "width": 1}, "width must be"),
        ("kan_ad", {"window": 39}, "needs 41 rows for a window of 39"),
    ],
)
def test_a_size_that_cannot_work_is_refused_by_its_own_name(name, sizes, message):
    with pytest.raises(ValueError, match=message):
        make(name, **sizes).fit(np.arange(80.0).reshape(40, 2))
