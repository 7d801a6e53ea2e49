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


def test_a_channel_axis_on_one_side_alone_is_refused():
    a, b = (np.stack([mask] * 3) for mask in disks())
    for pair in (a[:, None], b), (a, b[:, None]):
        with pytest.raises(ValueError, match="every sample with every other"):
            relation_loss(*pair, "left")
    assert relation_loss(a[:, None], b[None], "left", reduction="none").shape == (3, 3)
    assert relation_loss(a[:1, None], b[:1], "left") < 0.02


@pytest.mark.parametrize("with_gradient", [False, True])
def test_an_ignore_index_is_never_part_of_the_object(with_gradient):
    a, b = disks()
    expected = pytest.approx(float(relation_loss(a, b, "left")), abs=1e-5)
    if with_gradient:
        a = pytest.importorskip("torch").tensor(a * 1.0, requires_grad=True)
    target = b.astype(np.int64)
    assert relation_loss(a, target * 255, "left").item() == expected
    target[:, :4] = -100
    assert relation_loss(a, target, "left").item() == expected
    target[:, :4] = 255
    with pytest.raises(ValueError, match="ignore index"):
        relation_loss(a, target, "left")


def test_a_word_is_refused_for_volumes_and_a_vector_is_not():
    a, b = (ball((12, 12, 12), (6, 6, x), 2)[None, None] for x in (2, 9))
    for direction in "left", 180, ["left"]:
        with pytest.raises(ValueError, match="look like volumes"):
            relation_loss(a, b, direction)
    assert relation_loss(a, b, (0, 0, -1)) < 0.1
    assert relation_loss(a, b, (0, -1), reduction="none").shape == (1, 1, 12)
    images = np.stack(list(disks()))[None]
    assert relation_loss(images[:, :, None], images[:, None], "left", reduction="none")[0, 0, 1] < 0.02


@pytest.mark.parametrize("directions", [["left", "right"], np.array([[0, -1], [0, 1]]), ["left", 0]])
def test_each_sample_can_have_its_own_direction(directions):
    a, b = (np.stack([mask] * 2)[:, None] for mask in disks())
    found = relation_loss(a, b, directions, reduction="none")
    np.testing.assert_allclose(found, [[0.01], [0.99]], atol=0.01)
    with pytest.raises(ValueError, match="but the samples"):
        relation_loss(a[[0, 0, 0]], b[0, 0], directions)


@pytest.mark.parametrize("force", [-2, 0, 2])
def test_boxes_cost_what_their_masks_do(rng, cupy, force):
    corners = np.sort(rng.integers(0, 80, (2, 40, 2, 2)), axis=2) + np.array([[0], [12]])
    boxes = corners.reshape(2, 40, 4)
    masks = np.zeros((2, 40, 92, 92), bool)
    for index in np.ndindex(2, 40):
        x1, y1, x2, y2 = boxes[index]
        masks[index][y1:y2, x1:x2] = True
    options = {"force": force, "spacing": (1, 1.5), "reduction": "none"}
    found = relation_loss(*boxes, 40, kind="boxes", **options)
    errors = abs(found - relation_loss(*masks, 40, **options))
    assert errors.max() < (0.01 if force <= 0 else 0.1)
    on_gpu = relation_loss(*cupy.asarray(boxes / 92), 40, kind="boxes", **options)
    np.testing.assert_allclose(on_gpu.get(), found, atol=1e-4)


def test_boxes_need_their_kind_and_their_order():
    a = np.array([[0.1, 0.4, 0.2, 0.6], [0.2, 0.1, 0.3, 0.2]])
    b = a + np.array([0.6, 0, 0.6, 0])
    for scale in 1, 100:
        with pytest.raises(ValueError, match='kind="boxes"'):
            relation_loss(a * scale, b * scale, "left")
    assert relation_loss(a, b, "left", kind="boxes") < 0.03
    assert 0 < relation_loss(a, b, "left", kind="masks") < 1
    with pytest.raises(ValueError, match="ends before it starts"):
        relation_loss(a, [0.7, 0.4, 0.1, 0.2], "left", kind="boxes")


def test_descent_brings_a_box_through_another_and_leaves_padding_alone():
    torch = pytest.importorskip("torch")
    referent = torch.tensor([0.4, 0.4, 0.6, 0.6])
    shift = torch.tensor([0.1, 0.0], requires_grad=True)
    for _ in range(60):
        loss = relation_loss(referent + shift.repeat(2), referent, "left", kind="boxes")
        shift.data -= 0.01 * torch.autograd.grad(loss, shift)[0]
    assert shift[0] < -0.2
    odd = torch.tensor([[0.0, 0, 0, 0], [0.5, 0.5, 0.5, 0.5], [0.1, 0.2, 0.1, 0.7]], requires_grad=True)
    losses = relation_loss(odd[:, None], odd[None], "left", kind="boxes", force=2, reduction="none")
    losses.sum().backward()
    assert losses[0, 1] == 1
    assert losses[1, 1].item() == pytest.approx(0.5)
    assert odd.grad.isfinite().all()
    assert not odd.grad[0].any()


def test_an_absent_class_gives_no_push(rng):
    torch = pytest.importorskip("torch")
    logits = torch.tensor(rng.normal(0, 0.2, (2, 3, 40, 64)))
    logits[:, 0] += 4
    left, right = map(torch.tensor, disks())
    logits[:, 2] += 8 * right
    logits[1, 1] += 8 * left
    probabilities = logits.requires_grad_().softmax(1)
    relation_loss(probabilities[:, 1], probabilities[:, 2], "above").backward()
    assert not logits.grad[0].any()
    assert logits.grad[1].any()


def test_pooling_a_large_volume_keeps_its_loss(cupy):
    small = [ball((21, 31, 29), center, 5) for center in ((9, 12, 8), (12, 18, 17))]
    expected = pytest.approx(relation_loss(*small, (0, -1, -2), spacing=(2, 1, 1)), abs=0.005)
    a, b = (np.pad(mask, ((3, 23), (40, 30), (51, 23))) for mask in small)
    assert relation_loss(a, b, (0, -1, -2), spacing=(2, 1, 1)) == expected
    assert float(relation_loss(cupy.asarray(a), b, (0, -1, -2), spacing=(2, 1, 1))) == expected
