"""Histograms of tensors that need a gradient."""

import numpy as np
import pytest

import fhdgpu
from fhdgpu import force_histogram, pairwise_force_histograms, relation_loss, volume_force_histogram
from tests.forces.test_soft import FORCES, KINDS, pair_of

torch = pytest.importorskip("torch")
PLACES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]

#: Each differentiable function, as a function of two (2, H, W) stacks.
CALLS = {
    "histogram": lambda a, b: force_histogram(a, b, n_directions=6, force=[0, -1.5, 0.5], spacing=(2, 0.7)),
    "self": lambda a, b: force_histogram(a, n_directions=4) + force_histogram(b, n_directions=4),
    "pairwise": lambda a, b: pairwise_force_histograms([a[0], b[0], a[1]], n_directions=4, with_self=True),
    "volume": lambda a, b: volume_force_histogram(a, b, directions=5, force=[0, -2], spacing=(3, 1, 1)),
    "loss": lambda a, b: relation_loss(a, b, 30),
    "volume loss": lambda a, b: relation_loss(a, b, (1, 0, -2), force=1),
    "map": lambda a, b: fhdgpu.relation_map(a, 200) + fhdgpu.relation_map(b, ["left", "above"]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def leaves(*arrays, dtype=torch.float64, place="cpu"):
    """Return each array as a tensor that requires a gradient."""
    return [torch.tensor(array, dtype=dtype, device=place, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-4)])
def test_tensors_give_what_arrays_give(rng, place, kind, dtype, tolerance):
    masks = pair_of(kind, rng)
    options = {"n_directions": 12, "force": [*FORCES, -9, 9], "spacing": (1.5, 1)}
    a, b = leaves(*masks, dtype=dtype, place=place)
    found = force_histogram(a, b, **options)
    assert (found.dtype, found.device, found.requires_grad) == (dtype, a.device, True)
    np.testing.assert_allclose(found.detach().cpu(), force_histogram(*masks, **options), rtol=tolerance)
    found[found.isfinite()].sum().backward()
    assert a.grad.isfinite().all()
    with torch.no_grad():
        torch.testing.assert_close(force_histogram(a, b, **options), found, rtol=10 * tolerance, atol=0)


@each_call
def test_first_and_second_derivatives_match_finite_differences(rng, call):
    masks = leaves(*rng.uniform(0.1, 0.9, (2, 2, 2, 3)))
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(call, masks, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, masks, fast_mode=True)


def test_the_gradient_is_right_where_masks_are_zero_or_one():
    masks = leaves(np.eye(3, 4), np.eye(3, 4, 3))
    assert torch.autograd.gradcheck(lambda a, b: force_histogram(a, b, n_directions=8), masks)


@pytest.mark.parametrize("force", [1, 2, 4.5, "hybrid"])
def test_steep_forces_have_gradients_between_objects_that_are_apart(rng, force):
    def call(a, b):
        pad = torch.nn.functional.pad
        return force_histogram(pad(a, (0, 5)), pad(b, (5, 0)), n_directions=10, force=force)

    masks = leaves(*rng.uniform(0.1, 0.9, (2, 2, 3)))
    assert torch.autograd.gradcheck(call, masks)
    assert torch.autograd.gradgradcheck(call, masks)


def test_the_hybrid_cap_is_constant_in_the_gradient(rng):
    """The histogram is then linear in `a`, so it is its gradient's product with `a`."""
    a, b = leaves(*pair_of("barely overlapping", rng))
    total = force_histogram(a, b, force="hybrid").sum()
    total.backward()
    torch.testing.assert_close((a.grad * a).sum(), total)


def test_tensors_broadcast_with_any_other_mask(rng):
    masks, referents = rng.random((3, 1, 5, 7)), (rng.random((2, 5, 7)) > 0.5)[:, ::-1] * np.uint8(255)
    (a,) = leaves(masks)
    np.testing.assert_allclose(force_histogram(a, referents).detach(), force_histogram(masks, referents))
    np.testing.assert_allclose(force_histogram(referents, a).detach(), force_histogram(referents, masks))
    for empty, shape in (a[:0], (0, 1, 180)), (a[:, :, :0], (3, 1, 180)), (a * 0, (3, 1, 180)):
        found = force_histogram(empty, force="hybrid")
        assert (found.shape, found.any(), found.requires_grad) == (shape, False, True)


@pytest.mark.parametrize("with_self", [False, True])
def test_every_form_of_frames_gives_the_tables_of_arrays(rng, with_self):
    masks = rng.random((2, 3, 5, 7))
    (tensor,) = leaves(masks)
    options = {"n_directions": 6, "force": [0, 2, "hybrid"], "with_self": with_self}
    expected = pairwise_force_histograms(masks, **options)
    np.testing.assert_allclose(pairwise_force_histograms(tensor, **options).detach(), expected)
    tables = pairwise_force_histograms([tensor[0], [], list(tensor[1, :2]), tensor[1, :1]], **options)
    parts = expected[0], expected[0, :0, :0], expected[1, :2, :2], expected[1, :1, :1]
    for table, part in zip(tables, parts, strict=True):
        np.testing.assert_allclose(table.detach(), part)


@each_call
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_autocast_and_half_precision_lose_nothing(rng, call, dtype):
    a, b = leaves(*rng.random((2, 2, 9, 11)), dtype=dtype)
    with torch.autocast("cpu", torch.bfloat16):
        found = call(a, b)
    torch.testing.assert_close(found, call(a.float(), b.float()), rtol=0, atol=0)
    found.sum().backward()
    assert a.grad.any()


@each_call
def test_vmap_gives_each_samples_value_and_gradient(rng, call):
    def total(a, b):
        return call(a, b).square().sum()

    a, b = torch.tensor(rng.random((2, 3, 2, 4, 5)))
    expected = torch.stack([call(one, b[0]) for one in a])
    torch.testing.assert_close(torch.func.vmap(call, (0, None))(a, b[0]), expected)
    gradients = torch.func.vmap(torch.func.grad(total))(a, b)
    sum(map(total, a.requires_grad_(), b)).backward()
    torch.testing.assert_close(gradients, a.grad)


@pytest.mark.parametrize("name", ["histogram", "loss"])
def test_constants_made_within_a_transform_do_not_outlive_it(rng, name):
    def total(a):
        return CALLS[name](a, b).square().sum()

    a, b = torch.tensor(rng.random((2, 2, 9)))  # a shape for which no other test has left tables
    torch.testing.assert_close(torch.func.hessian(total)(a), torch.func.hessian(total)(a))
    torch.testing.assert_close(
        torch.func.grad(total)(a), torch.autograd.grad(total(a.requires_grad_()), a)[0]
    )


def test_boxes_have_derivatives_and_compile(rng):
    def call(a, b):
        return relation_loss(a, b, ["left", "above", "right"], kind="boxes")

    boxes = leaves(*np.sort(rng.random((2, 3, 4))))
    assert torch.autograd.gradcheck(call, boxes)
    torch.testing.assert_close(torch.compile(call, fullgraph=True, backend="eager")(*boxes), call(*boxes))
    with pytest.raises(ValueError, match='kind="boxes"'):
        relation_loss(*boxes, "left")


def everything(a, b):
    """Return a scalar that depends on every differentiable function, with hybrid and infinite forces too."""
    steep = force_histogram(a, b, n_directions=4, force=["hybrid", 2])
    return steep[:, 0].sum() + steep[:, 1].isinf().sum() + sum(call(a, b).sum() for call in CALLS.values())


def test_everything_compiles_into_one_graph_for_each_shape(rng):
    cases = [(everything, (2, 4, 5)), (CALLS["loss"], (2, 4, 5)), (CALLS["loss"], (2, 3, 7))]
    for call, shape in cases:
        compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
        masks = leaves(*rng.random((2, *shape)))
        found, expected = compiled(*masks), call(*masks)
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(torch.autograd.grad(found, masks), torch.autograd.grad(expected, masks))


def test_directions_in_an_array_break_the_graph_but_still_work(rng):
    def call(a):
        return volume_force_histogram(a * 0.5, directions=np.eye(3))

    (a,) = leaves(rng.random((2, 3, 4)))
    torch.testing.assert_close(torch.compile(call, backend="eager")(a), call(a))


def test_no_value_is_read():
    """Tensors on the meta device have none, so whatever would make the host wait for a GPU fails."""
    a, b = (torch.empty(2, 6, 7, device="meta", requires_grad=True) for _ in "ab")
    everything(a, b).backward()
    assert a.grad.shape == a.shape


def test_tables_made_in_inference_mode_serve_training(rng):
    a, b = leaves(*rng.random((2, 2, 3, 13)))
    with torch.inference_mode():
        expected = torch.func.vmap(force_histogram)(a, b)
    found = force_histogram(a, b)
    found.sum().backward()
    torch.testing.assert_close(found, expected)


@each_call
@pytest.mark.parametrize("value", [-0.1, 1.1, np.inf])
def test_logits_are_refused_and_nan_passes(call, value):
    wrong, fine, broken = leaves(*(np.full((2, 3, 3), one) for one in (value, 1, np.nan)))
    with pytest.raises(ValueError, match="not logits"):
        call(wrong, fine)
    assert torch.func.vmap(call)(wrong[None], fine[None]).isnan().any()
    assert call(broken, fine).isnan().any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_rounding_below_zero_gives_no_negative_force(rng, dtype):
    a, b = pair_of("apart", rng)
    assert force_histogram(*leaves(a - 5e-4, b, dtype=dtype), force=[0, 2, "hybrid"]).min() == 0


def test_a_volume_too_large_for_memory_is_refused_at_once():
    volume = torch.zeros(1, requires_grad=True).expand(4000, 4000, 4000)
    for call in volume_force_histogram, lambda a: relation_loss(a, a, (1, 0, 0)):
        with pytest.raises(MemoryError, match="GiB"):
            call(volume)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fhdgpu.relate(x[0], x[1]),
        lambda x: fhdgpu.relate_volumes(x, x),
        lambda x: fhdgpu.pairwise_relations(x),
        lambda x: fhdgpu.pairwise_volume_relations(x * 0),
        lambda x: pairwise_force_histograms(x[0].cumsum(1), kind="boxes"),
        lambda x: fhdgpu.chi2_distances(x[0]),
        lambda x: fhdgpu.Index(x[0]),
        lambda x: fhdgpu.FHD(channel_axis=1, object="whole").transform(x[:, None]),
        lambda x: fhdgpu.FHD(object="whole").transform(list(x)),
    ],
)
def test_a_function_without_a_gradient_says_so(rng, call):
    (tensor,) = leaves(rng.random((2, 6, 4)))
    with pytest.raises(RuntimeError, match=r"requires a gradient.*detach"):
        call(tensor)
    with torch.no_grad():
        call(tensor)
