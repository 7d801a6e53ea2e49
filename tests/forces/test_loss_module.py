"""`RelationLoss`, as a training step calls it."""

import pytest

import fhdgpu

torch = pytest.importorskip("torch")


def labels_and_scores(*frame):
    """Return two samples with class 1 at the start of the last axis. Only the first has class 2, at its end."""
    labels = torch.zeros(2, *frame, dtype=torch.long)
    labels[..., 3:5, :2] = 1
    labels[0, ..., 3:5, -2:] = 2
    return labels, (8.0 * torch.nn.functional.one_hot(labels, 3).movedim(-1, 1)).requires_grad_()


def test_rules_cost_their_relation_loss_and_an_absent_class_nothing():
    _, scores = labels_and_scores(8, 16)
    rules = [(1, "left", 2), (2, 90, 1), (1, (0, 1), 2)]
    losses = fhdgpu.RelationLoss(rules, reduction="none")(scores)
    probabilities = scores.softmax(1)
    for loss, (a, direction, b) in zip(losses[0], rules, strict=True):
        torch.testing.assert_close(
            loss, fhdgpu.relation_loss(probabilities[0, a], probabilities[0, b], direction)
        )
    assert not losses[1].any()
    mean = fhdgpu.RelationLoss(rules, softmax=False)(probabilities)
    torch.testing.assert_close(mean, losses.mean())
    mean.backward()
    assert scores.grad[0].any()
    assert not scores.grad[1].any()
    assert fhdgpu.RelationLoss(rules[2:], sigmoid=True, reduction="sum")(2 * scores - 8) > 0.9


def test_every_form_of_target_switches_off_the_classes_that_it_lacks():
    labels, scores = labels_and_scores(8, 16)
    loss = fhdgpu.RelationLoss([(1, "right", 2)], reduction="none")
    ignored = labels.masked_fill(labels == 0, 255)
    for target in labels, labels[:, None].float(), ignored.byte(), ignored - 355 * (labels == 0), scores > 0:
        assert (loss(scores[[0, 0]], target) > 0.9).tolist() == [[True], [False]]


@pytest.mark.parametrize(("axcodes", "word"), [("SAR", "left"), ("ipl", "right"), ("RAS", "inferior")])
def test_axis_codes_give_volumes_anatomical_words(axcodes, word):
    _, scores = labels_and_scores(2, 8, 16)
    assert 0 < fhdgpu.RelationLoss([(1, word, 2)], axcodes=axcodes)(scores[:1]) < 0.05


def test_it_compiles_into_one_graph():
    labels, scores = labels_and_scores(8, 16)
    loss = fhdgpu.RelationLoss([(1, "left", 2), (2, "above", 1)])
    compiled = torch.compile(loss, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(scores, labels), loss(scores, labels))


@pytest.mark.parametrize(
    ("rules", "options", "words"),
    [
        ([(1, "left", 2)], {}, "axcodes"),
        ([(1, "above", 2)], {"axcodes": "RAS"}, "superior"),
        ([(1, "left", 2)], {"axcodes": "RLS"}, "each of the body's axes"),
        ([(1, "left", 3)], {"axcodes": "RAS"}, "there are 3"),
        ((1, "left", 2), {}, "a list such as"),
    ],
)
def test_bad_rules_are_named(rules, options, words):
    with pytest.raises(ValueError, match=words):
        fhdgpu.RelationLoss(rules, **options)(labels_and_scores(2, 8, 16)[1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_probabilities_are_not_taken_for_logits(dtype):
    scores = torch.randn(1, 10, 8, 8, generator=torch.Generator().manual_seed(0)).to(dtype)
    loss = fhdgpu.RelationLoss([(1, "left", 2)])
    with pytest.raises(ValueError, match="softmax=False"):
        loss(scores.softmax(1))
    assert loss(scores.log_softmax(1)) > 0
