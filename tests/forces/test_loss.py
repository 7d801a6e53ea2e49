"""`relation_loss`, against its definition and as a guide for gradient descent."""

import numpy as np
import pytest

from fhdgpu import relation_loss
from tests.soft_oracles import ball


def disks(scale=1):
    """Return the masks of a disk and of another to its right."""
    shape = (40 * scale, 64 * scale)
    return (ball(shape, np.multiply((19.5, x), scale), 5 * scale) for x in (12, 50))


@pytest.mark.parametrize("force", [-2, 0, 2])
@pytest.mark.parametrize(
    ("shape", "vector", "spacing"), [((5, 7), (1, -2), (1, 0.6)), ((2, 3, 4), (0, 1, 1), 1)]
)
def test_the_loss_is_the_mean_cost_of_pairs_of_pixels(rng, cupy, force, shape, vector, spacing):
    a, b = rng.random((2, *shape))
    points = np.argwhere(np.ones(shape)) * spacing
    offsets = points[:, None] - points
    distances = np.linalg.norm(offsets, axis=-1)
    cosines = (offsets @ vector / np.linalg.norm(vector) / np.maximum(distances, 1e-9)).clip(-1, 1)
    costs = (1 - cosines) / 3 + np.arccos(cosines) / np.pi / 3
    weights = np.outer(a**3 + a / 1e4, b**3 + b / 1e4) / np.maximum(distances, 0.5) ** (
        force + len(shape) - 1
    )
    for mask in a, cupy.asarray(a):
        found = relation_loss(mask, b, vector, force=force, spacing=spacing)
        assert float(found) == pytest.approx(np.average(costs, weights=weights), abs=1e-5)


def test_words_angles_and_vectors_name_the_same_directions():
    a, b = disks()
    for names, expected in [
        (("left", 180, -180.0, (0, -3)), 0.01),
        (("above", 90, np.array([-1, 0])), 0.5),
        (("below", 270, [1, 0]), 0.5),
        (("right", 0, (0, 1)), 0.99),
    ]:
        assert [relation_loss(a, b, name) for name in names] == pytest.approx(
            [expected] * len(names), abs=0.01
        )
    assert relation_loss(a.T, b.T, "above") < 0.03


def test_size_padding_and_the_pixels_shape_do_not_matter():
    a, b = disks()
    expected = pytest.approx(relation_loss(a, b, 150), abs=0.002)
    assert relation_loss(*disks(6), 150) == expected
    assert relation_loss(np.pad(a, (3, 90)), np.pad(b, (3, 90)), 150) == expected
    assert relation_loss(a.repeat(4, axis=1), b.repeat(4, axis=1), 150, spacing=(2e-3, 5e-4)) == expected
    assert relation_loss(a * 0.2, b * np.float16(0.6), 150) == expected


def test_a_softmax_background_has_no_say(rng):
    a, b = (np.pad(mask, 100) for mask in disks())
    noise = rng.uniform(0, 0.02, (2, *a.shape))
    assert relation_loss(np.maximum(a, noise[0]), np.maximum(b, noise[1]), "left") < 0.025
    a, b = (ball((48, 48, 48), (24, 24, x), 4) for x in (8, 40))
    assert relation_loss(a * 0.98 + 0.01, b * 0.98 + 0.01, (0, 0, -1)) < 0.025


def test_batches_reduce_as_asked_and_empty_masks_give_one():
    a, b = disks()
    batch = np.stack([a, b, a & False])
    each = relation_loss(batch[:, None], np.stack([b, b & False]), "left", reduction="none")
    np.testing.assert_allclose(each, [[0.01, 1], [0.5, 1], [1, 1]], atol=0.01)
    assert relation_loss(batch, b, "left") == pytest.approx(each[:, 0].mean())
    assert relation_loss(batch, b, "left", reduction="sum") == pytest.approx(each[:, 0].sum())
    assert relation_loss(batch[:0], b, "left") == 0


@pytest.mark.parametrize("value", [0, 1e-30, 1])
def test_the_gradient_of_a_uniform_mask_is_finite_in_half_precision(value):
    torch = pytest.importorskip("torch")
    a = torch.full((40, 64), value, dtype=torch.float16, requires_grad=True)
    for b in next(disks()), a:
        loss = relation_loss(a, b, "left")
        assert 0 <= loss <= 1
        assert torch.autograd.grad(loss, a)[0].isfinite().all()


def test_descent_brings_an_object_around_from_the_opposite_side():
    torch = pytest.importorskip("torch")
    points = torch.tensor(np.moveaxis(np.indices((32, 48)), 0, -1), dtype=torch.float32)
    center = torch.tensor([16.0, 40.0], requires_grad=True)
    referent = ball((32, 48), (16, 24), 4)
    optimizer = torch.optim.SGD([center], lr=60)
    for _ in range(150):
        optimizer.zero_grad()
        loss = relation_loss(torch.exp(-(points - center).square().sum(-1) / 18), referent, "left")
        loss.backward()
        optimizer.step()
    assert loss < 0.08


def test_an_empty_pixel_on_the_right_side_has_a_gradient():
    torch = pytest.importorskip("torch")
    b, a = (torch.tensor(mask * 1.0, requires_grad=True) for mask in disks())
    relation_loss(a, b, "left").backward()
    assert (a.grad[:, :6] < 0).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"direction": "up"}, "direction must"),
        ({"direction": np.nan}, "direction must"),
        ({"direction": (0, 0)}, "direction must"),
        ({"direction": (1, 0, 0)}, r"\(D, H, W\)"),
        ({"force": "hybrid"}, "one force"),
        ({"force": 3}, "one force"),
        ({"reduction": "max"}, "reduction"),
        ({"a": np.full((3, 3), -2.0)}, "not logits"),
        ({"b": np.ones((3, 4))}, "one height"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        relation_loss(**{"a": np.ones((3, 3)), "b": np.ones((3, 3)), "direction": "left"} | arguments)
