import itertools

import numpy as np
import pytest

from fhdgpu.detection.regions.forest import Forest, GroupingRules
from fhdgpu.runtime.graphs import components

# Rules that never end a branch or reject a set.
FREE = {
    "least_area": 0,
    "most_area": 999,
    "shape_area": 0,
    "shape_distance": 0,
    "promising_distance": 0,
    "object_distance": 9,
    "most_setbacks": 99,
    "most_factor": 999,
    "most_expansions": 9999,
    "subtree_hypotheses": 9999,
}
PATH = [(i, i + 1) for i in range(7)]
# Two arms from vertex 0: the odd vertices and the even ones.
FORK = [(0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)]


def explore(edges, distance=lambda vertices: 1, areas=None, shape=None, **rules):
    """Search a graph, and return the sets that were scored, in order, and the hypotheses."""
    edges = np.array(edges).T
    scored = []

    def distances(sets):
        scored.extend(sets)
        return list(map(distance, sets))

    areas = np.ones(edges.max() + 1) if areas is None else np.array(areas)
    forest = Forest(
        areas, edges, GroupingRules(**FREE | rules), distances, lambda sets: list(map(shape, sets))
    )
    return scored, forest.hypotheses()


def first_tree(scored):
    """Return the sets whose root is vertex 0."""
    return [vertices for vertices in scored if vertices[0] == 0]


def test_without_limits_every_connected_set_comes_exactly_once(rng):
    edges = [pair for pair in itertools.combinations(range(8), 2) if rng.random() < 0.4] + [(0, 7)]
    expected = []
    for size in range(1, 9):
        for vertices in itertools.combinations(range(8), size):
            inner = np.array([pair for pair in edges if set(pair) <= set(vertices)], int).reshape(-1, 2)
            if len(set(components(inner.T, 8)[list(vertices)])) == 1:
                expected.append(vertices)
    scored, _ = explore(edges, lambda vertices: 1 + rng.random())
    assert sorted(tuple(sorted(vertices)) for vertices in scored) == sorted(expected)


@pytest.mark.parametrize(
    ("rule", "distance", "longest"),
    [
        ({"most_regions": 3}, lambda vertices: 1, 3),
        ({"most_area": 4}, lambda vertices: 1, 4),
        ({"most_expansions": 5}, lambda vertices: 1, 6),
        ({"most_setbacks": 3}, lambda vertices: 1 + abs(len(vertices) - 2), 5),
        ({"most_factor": 2.5}, len, 3),
    ],
)
def test_each_rule_ends_a_branch(rule, distance, longest):
    assert max(map(len, explore(PATH, distance)[0])) == 8
    assert max(map(len, explore(PATH, distance, **rule)[0])) == longest


def test_the_whole_forest_has_a_bound():
    assert len(explore(list(itertools.combinations(range(30), 2)), most_groups=500)[0]) == 500


def test_a_hypothesis_has_an_objects_area_and_distance():
    _, found = explore(PATH, lambda vertices: 1 + min(vertices), least_area=3, most_area=4, object_distance=1)
    assert sorted(found) == [(0, 1, 2), (0, 1, 2, 3)]


def test_shape_counts_only_for_large_and_near_sets():
    _, found = explore(
        PATH, lambda vertices: 1 + min(vertices), shape=lambda vertices: 0.5, shape_area=7, shape_distance=1.5
    )
    assert sorted(len(vertices) for vertices, distance in found.items() if distance == 0.5) == [7, 8]


@pytest.mark.parametrize(("promising", "third"), [(0, (0, 2)), (1.5, (0, 1))])
def test_promising_sets_go_first_and_then_those_of_an_objects_area(promising, third):
    # {0, 1} is nearer, but only {0, 2} is large enough.
    options = {"areas": [9, 1, 5, 1, 1, 1, 1], "least_area": 14, "promising_distance": promising}
    scored, _ = explore(FORK, lambda vertices: 1 if vertices == (0, 1) else 2, **options)
    assert first_tree(scored)[3][:2] == third


def test_a_subtree_that_has_enough_hypotheses_goes_last():
    def position_of_the_even_arm(**rules):
        scored, _ = explore(FORK, lambda vertices: 1 if 1 in vertices else 2, subtree_length=2, **rules)
        return first_tree(scored).index((0, 2, 4))

    assert position_of_the_even_arm(subtree_hypotheses=2) == 5
    assert position_of_the_even_arm() > 10
