import copy
import pickle

import cv2
import numpy as np
import pytest
from skimage import data

import fhdgpu
from fhdgpu.descriptors import Compass
from fhdgpu.detection import Detector
from fhdgpu.detection.imaging.cutouts import Cutout
from fhdgpu.detection.proposals.keypoints import KeypointIndex
from fhdgpu.detection.regions.force_pose import force_pose
from fhdgpu.detection.verification import verifier
from fhdgpu.detection.verification.homographies import fit_homographies
from tests import pictures
from tests.detection.known import LABELS, angle_between, detector, views
from tests.detection.measures import count_outcomes, match
from tests.detection.scenes import make_scene


def changed(**params):
    """Return a copy of the shared detector with other parameters."""
    return copy.copy(detector()).set_params(**params)


def pasted(view, angle, scale, mirrored, shape=(110, 130)):
    """Return a view in a pose on a transparent image, drawn by OpenCV, whose angles run counter-clockwise."""
    matrix = cv2.getRotationMatrix2D((28, 28), angle, scale)
    matrix[:, 2] += (shape[1] / 2 - 28, shape[0] / 2 - 28)
    return cv2.warpAffine(view[:, ::-1] if mirrored else view, matrix, shape[::-1], flags=cv2.INTER_NEAREST)


def on_green(cutout):
    """Return an RGBA image as RGB, with green where it is transparent."""
    return np.where(cutout[..., 3:] > 0, cutout[..., :3], np.uint8([40, 150, 110]))


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize(
    ("view", "angle", "scale", "mirrored"), [(0, 25, 1.2, False), (1, 250, 0.8, True), (2, 140, 1, True)]
)
def test_a_detection_says_how_its_view_was_mirrored_rotated_and_scaled(verify, view, angle, scale, mirrored):
    cutout = pasted(views()[view], angle, scale, mirrored)
    (found,) = changed(verify=verify).detect(on_green(cutout))
    assert (found.label, found.view, found.mirrored) == (LABELS[view], view, mirrored)
    assert angle_between(found.angle, angle) < 3
    assert found.scale == pytest.approx(scale, rel=0.03)
    assert (found.mask ^ (cutout[..., 3] > 0)).sum() < 0.1 * found.mask.sum()
    assert found.box == pytest.approx(cv2.boundingRect(cutout[..., 3].copy()), abs=3)
    assert 0.97 < found.score <= 1


def test_force_histograms_alone_give_the_pose():
    view = Cutout(views()[0], (0, 0, 56, 56))
    pose = force_pose(pasted(view.pixels, 301, 1.25, True), 0j, view)
    assert pose.mirrored
    assert angle_between(pose.angle, 301) < 2
    assert pose.size / view.size == pytest.approx(1.25, rel=0.02)


@pytest.mark.parametrize(
    ("options", "threshold"),
    [({}, 0.9), ({"quality": 85}, 0.8), ({"photograph": data.rocket()}, 0.8), ({"hidden": 0.2}, 0.6)],
    ids=["simple", "jpeg", "photograph", "hidden"],
)
def test_every_object_of_a_scene_is_recognized_and_nothing_else(options, threshold):
    for seed in range(3):
        scene, truth = make_scene(views(), LABELS, seed, n_objects=4, shape=(220, 280), **options)
        found = detector().detect(scene)
        assert count_outcomes(truth, found, threshold).tolist() == [4, 4, 4, 0, 0]
        assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)


def test_views_that_a_gpu_has_read_find_the_same(gpu):
    scene = on_green(pasted(views()[1], 70, 1, False, (80, 84)))
    (found,), (expected,) = (
        Detector(device=own).fit(views()[1:2], [0]).detect(scene) for own in (gpu, "cpu")
    )
    assert np.array_equal(found.mask, expected.mask)
    assert (found.angle, found.score) == pytest.approx((expected.angle, expected.score))


def test_a_scene_may_be_wider_than_opencv_samples():
    scene = np.pad(pasted(views()[0], 0, 1, False, (64, 64)), ((0, 0), (33_000, 0), (0, 0)))
    (found,) = detector().detect(on_green(scene))
    assert found.label == "face"
    assert found.box[0] == pytest.approx(33_006, abs=2)


def test_masks_come_back_where_the_scene_was(cupy):
    (found,) = changed(device="auto").detect(
        cupy.asarray(on_green(pasted(views()[0], 0, 1, False, (70, 70))))
    )
    assert isinstance(found.mask, cupy.ndarray)


def test_flat_shapes_of_one_color_are_told_apart_by_their_contours():
    corners = [(4, 4), (24, 4), (24, 34), (44, 34), (44, 52), (4, 52)], [(3, 52), (52, 46), (14, 3)]
    shapes = [
        cv2.fillPoly(np.zeros((56, 56, 4), np.uint8), [np.array(own)], (200, 30, 30, 255)) for own in corners
    ]
    flat = Detector().fit(shapes, [7, 8])
    scene, truth = make_scene(shapes, [7, 8], 1, n_objects=4, shape=(200, 260))
    matches = match(truth, flat.detect(scene), 0.8)
    assert sorted(found.label for _, found, _ in matches) == sorted(placed.label for placed in truth)
    assert max(angle_between(found.angle, placed.pose.angle) for placed, found, _ in matches) < 3
    disk = cv2.circle(np.zeros((90, 90, 4), np.uint8), (45, 45), 22, (200, 30, 30, 255), -1)
    assert flat.detect(on_green(disk)) == []


def test_large_views_and_scenes_are_searched_smaller_and_answered_at_full_size():
    large = [cv2.resize(view, None, fx=6, fy=6, interpolation=cv2.INTER_NEAREST) for view in views()[:2]]
    scene, truth = make_scene(large, "ab", 0, n_objects=1, shape=(700, 900))
    (found,) = Detector(Compass(max_side=56)).fit(large, ["a", "b"]).detect(scene)
    assert count_outcomes(truth, [found], 0.9).tolist() == [1, 1, 1, 0, 0]
    assert found.scale == pytest.approx(truth[0].pose.scale, rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (120, 160), (120, 160, 4)])
def test_an_empty_image_gives_an_empty_list(shape):
    assert detector().detect(np.zeros(shape, np.uint8)) == []


def test_noise_and_foliage_give_nothing(rng):
    mosaic = np.kron(rng.integers(0, 256, (60, 80, 3), np.uint8), np.ones((8, 8, 1), np.uint8))
    islands = fhdgpu.Masked(mosaic, np.outer(np.arange(480) % 4 < 2, np.arange(640) % 4 < 2))
    for scene in rng.integers(0, 256, (480, 640, 3), np.uint8), mosaic, islands, data.grass():
        assert detector().detect(scene) == []


def test_transparent_pixels_take_no_part():
    cutout = pasted(views()[2], 50, 1, False)
    assert [found.label for found in detector().detect(cutout)] == ["cup"]
    assert detector().detect(fhdgpu.Masked(on_green(cutout), cutout[..., 3] == 0)) == []


def test_area_limits_follow_the_invariance_domain():
    estimates, areas = detector().estimates_, [np.count_nonzero(view[..., 3]) for view in views()]
    assert estimates.accuracy.shape == (6, 36)
    assert estimates.scales[0] <= 0.7 < 1.3 <= estimates.scales[1]
    assert estimates.rules.least_area == pytest.approx(estimates.scales[0] ** 2 * min(areas))
    assert estimates.rules.most_area == pytest.approx(estimates.scales[1] ** 2 * max(areas))


def test_objects_beyond_the_given_scales_are_not_reported():
    narrow = Detector(scales=(0.9, 1.1)).fit(views()[:1], ["face"])
    counts = [len(narrow.detect(on_green(pasted(views()[0], 10, scale, False)))) for scale in (0.6, 1, 1.45)]
    assert counts == [0, 1, 0]


def test_a_fitted_detector_can_be_pickled():
    scene = on_green(pasted(views()[3], 10, 1, False))
    assert [found.label for found in pickle.loads(pickle.dumps(detector())).detect(scene)] == ["cat"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Detector().detect(views()[0]), "Call `fit"),
        (lambda: Detector().fit(views(), ["a"]), "1 entries, but there are 4"),
        (lambda: Detector().fit([], []), "no views"),
        (lambda: Detector().fit(views(), "abcd"), "labels must be a list"),
        (lambda: Detector().fit(views()[:1], [["a"]]), "labels must be"),
        (lambda: Detector().fit([np.zeros((9, 9, 4), np.uint8)], ["a"]), r"images\[0\].*no object"),
        (lambda: Detector(scales=(1.2, 0.8)).fit(views(), LABELS), "greatest scale"),
        (lambda: Detector(scales=1).fit(views(), LABELS), "scales must be"),
        (lambda: Detector(fhdgpu.FHD()).fit(views(), LABELS), "must be a `Compass`"),
        (lambda: Detector(Compass(["fourier"])).fit(views(), LABELS), "must include one of"),
        (lambda: changed(angles=(0, 400)).detect(views()[0]), "angles must be"),
        (lambda: changed(max_count=0).detect(views()[0]), "max_count must be"),
        (lambda: detector().detect(views()[0], (60, 0, 9, 9)), "holds no pixel"),
        (lambda: changed(least_agreement=2).detect(views()[0]), "least_agreement"),
        (lambda: detector().detect(np.zeros((2, 9, 9, 3))), "scene: it must be"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_views_are_labelled_by_name_and_those_without_a_label_are_left_out(tmp_path):
    paths = [pictures.save(tmp_path / f"{i}.png", view) for i, view in enumerate(views())]
    labels = {"3.png": LABELS[3], "2.png": LABELS[2], "0.png": float("nan"), "1.png": LABELS[1]}
    scene, (placed,) = make_scene(views()[2:3], LABELS[2:3], 0, n_objects=1, shape=(160, 200))
    (found,) = Detector().fit(paths, labels).detect(scene)
    assert (found.label, found.view) == (placed.label, 2)
    left, top, right, bottom = found.corners
    rows, columns = np.nonzero(found.mask)
    assert (left, top, right - 1, bottom - 1) == (columns.min(), rows.min(), columns.max(), rows.max())


def three_poses():
    """Return a scene with the face upright, the badge turned by 90° and the cup mirrored, from left to right."""
    poses = (0, 0, False), (1, 90, False), (2, 0, True)
    return on_green(
        np.hstack([pasted(views()[view], angle, 1, mirrored, (80, 80)) for view, angle, mirrored in poses])
    )


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ({"angles": (-20, 20)}, {"face", "cup"}),
        ({"angles": (350, 10), "mirror": False}, {"face"}),
        ({"angles": (60, 120), "verify": False}, {"badge"}),
        ({"least_score": 1}, set()),
    ],
)
def test_objects_beyond_the_limits_are_not_reported(limits, labels):
    assert {found.label for found in changed(**limits).detect(three_poses())} == labels


def count_refined_poses(monkeypatch, region=None, **limits):
    """Return how many poses a search of `three_poses` refines, which is most of its time."""
    counts = []
    monkeypatch.setattr(
        verifier,
        "fit_homographies",
        lambda images, *rest: counts.append(len(images)) or fit_homographies(images, *rest),
    )
    changed(**limits).detect(three_poses(), region)
    return sum(counts)


@pytest.mark.parametrize("limit", [{"angles": (-5, 5)}, {"max_count": 1}, {"region": (0, 0, 80, 80)}])
def test_a_limit_saves_the_refinement_of_poses(monkeypatch, limit):
    assert count_refined_poses(monkeypatch, **limit) < 0.9 * count_refined_poses(monkeypatch)


def test_without_mirroring_half_as_many_keypoints_are_looked_up(monkeypatch):
    counts = []
    search = KeypointIndex.search
    monkeypatch.setattr(
        KeypointIndex,
        "search",
        lambda index, queries, n: counts.append(len(queries)) or search(index, queries, n),
    )
    for mirror in True, False:
        changed(mirror=mirror, max_count=1).detect(three_poses())
    assert counts[0] == 2 * counts[1] > 0


def test_no_more_objects_are_reported_than_are_asked_for():
    assert len(changed(max_count=2).detect(three_poses())) == 2


def test_only_the_region_is_searched_and_results_refer_to_the_whole_scene():
    (found,) = detector().detect(three_poses(), region=(80, 5, 80, 500))
    assert found.label == "badge"
    assert found.box == cv2.boundingRect(np.uint8(found.mask))
    # The view's box is 54 × 54 around its middle. After the turn, its top left corner is at the bottom left.
    assert found.outline == pytest.approx(np.array([[93, 68], [93, 14], [147, 14], [147, 68]]), abs=2)


def test_a_view_without_keypoints_beats_a_neighbor_that_has_them_and_matches_worse(monkeypatch):
    monkeypatch.setattr("fhdgpu.detection.database.catalog._KEYPOINT_VIEWS", 2)
    monkeypatch.setattr("fhdgpu.detection.database.catalog._KEYPOINT_VIEWS_PER_OBJECT", 2)
    # These are the print on a can that turns.
    label = cv2.resize(data.astronaut(), (200, 200), interpolation=cv2.INTER_AREA)
    rows, across = np.mgrid[20:140, -0.9:0.9:120j].astype(np.float32)
    cans = [
        cv2.remap(label, 90 + turn + 65 * np.arcsin(across), rows, cv2.INTER_LINEAR)
        for turn in range(0, 16, 4)
    ]
    known = fhdgpu.Detector(fhdgpu.Compass(object="whole")).fit(cans, ["can"] * len(cans))
    scenes = [np.pad(can, ((40, 40), (40, 40), (0, 0)), constant_values=128) for can in cans]
    assert [known.detect(scene)[0].view for scene in scenes] == [0, 1, 2, 3]
