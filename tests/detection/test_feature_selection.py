"""The detector drops a group of Compass's features only if that helps recognition beyond chance."""

from types import SimpleNamespace

import numpy as np
import pytest

from fhdgpu import Compass
from fhdgpu.descriptors.compass import columns_of
from fhdgpu.detection.database.estimation import _select_features
from fhdgpu.detection.regions.scoring import compass_neighbors

N_VIEWS = 20


def select(rng, features, misled):
    """Select among `features` for a database with one random view of each class, and one query for each view.

    `misled` maps a group to the queries that have the next view's values in it. Those groups vary so widely between
    views that each outweighs the rest. Returns the selected groups, and which queries they recognize.
    """
    compass = Compass(features)
    views = rng.integers(0, 4, (N_VIEWS, compass.metric.width), np.uint8)
    for group in misled:
        views[:, columns_of([group], features)] *= 60
    queries = views.copy()
    for group, rows in misled.items():
        cells = np.ix_(rows, columns_of([group], features))
        queries[cells] = np.roll(views, -1, axis=0)[cells]
    database = SimpleNamespace(
        descriptor=compass,
        vectors=views,
        nearest_views=lambda vectors, count: compass_neighbors(vectors, views, count),
        classes=np.arange(N_VIEWS),
    )
    return _select_features(database, queries, np.arange(N_VIEWS))


def test_all_groups_stay_if_all_agree(rng):
    selected, is_recognized = select(rng, ["intensity", "hue", "moments"], {})
    assert selected == ("intensity", "hue", "moments")
    assert is_recognized.all()


@pytest.mark.parametrize("misleading", ["hue", "moments"])
def test_a_misleading_group_is_dropped(rng, misleading):
    features = ["intensity", "hue", "moments"]
    selected, is_recognized = select(rng, features, {misleading: range(N_VIEWS)})
    assert list(selected) == [name for name in features if name != misleading]
    assert is_recognized.all()


@pytest.mark.parametrize(("n_misled", "expected"), [(4, ("intensity", "hue")), (5, ("intensity",))])
def test_the_gain_must_exceed_two_standard_deviations_of_chance(rng, n_misled, expected):
    # With n gains and no losses, McNemar's statistic is √n.
    selected, is_recognized = select(rng, ["intensity", "hue"], {"hue": range(n_misled)})
    assert selected == expected
    assert (~is_recognized).sum() == (n_misled if "hue" in selected else 0)


def test_the_last_group_that_can_score_regions_stays_even_if_it_misleads(rng):
    selected, is_recognized = select(rng, ["hue", "moments"], {"hue": range(N_VIEWS)})
    assert selected == ("hue", "moments")
    assert not is_recognized.any()
