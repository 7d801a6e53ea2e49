"""Label volumes in files and arrays: their geometry, names, measures and words."""

import json

import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from fhdgpu import pairwise_volume_relations, relate_volumes, relation_table
from fhdgpu.cli import app
from fhdgpu.relations.claims import check_claims
from tests.soft_oracles import ball

nibabel = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")

NAMES = {1: "liver", 2: "stomach", 7: "bladder"}
RAS = np.diag([1.0, 2.0, 3.0, 1.0])


def body():
    """Return labels whose axes run to the patient's right, front and head."""
    labels = np.zeros((30, 12, 14), np.uint8)
    labels[18:28, 3:9, 8:12] = 1
    labels[2:8, 3:9, 8:12] = 2
    labels[18:28, 3:9, 0:8] = 7
    return labels


def save(path, labels, affine=RAS):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(labels, affine), path)
    return path


def rows(*args, **options):
    return {(row["a"], row["b"]): row for row in relation_table(*args, **options).to_pylist()}


def numbers(path):
    return relation_table(path).drop_columns(["image", "a_label", "b_label"])


def test_a_scan_is_described_from_the_patients_side_in_millimeters(tmp_path):
    table = rows(save(tmp_path / "a.nii.gz", body()), names=NAMES)
    assert [table[2, 1][name] for name in ("a_label", "main", "distance")] == ["stomach", "left", 10]
    assert table[2, 1]["direction_x"] == pytest.approx(-1)
    assert [table[7, 1][name] for name in ("phrase", "contact")] == ["inferior, touching", 10 * 6 * 2]
    assert table[2, 7]["phrase"] == "superior and left"
    assert list(rows(tmp_path / "a.nii.gz", max_distance=9)) == [(1, 7), (7, 1)]


@pytest.mark.parametrize("codes", ["LAS", "LPS", "PIR"])
def test_the_order_of_storage_changes_nothing(tmp_path, codes):
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", codes)))
    stored = nibabel.Nifti1Image(body(), RAS).as_reoriented(turn)
    nibabel.save(stored, tmp_path / "b.nii")
    header = {"space": "left-posterior-superior", "space directions": stored.affine[:3, :3].T * [-1, -1, 1]}
    nrrd.write(str(tmp_path / "b.nrrd"), np.asarray(stored.dataobj), header)
    assert (
        numbers(tmp_path / "b.nii")
        == numbers(tmp_path / "b.nrrd")
        == numbers(save(tmp_path / "a.nii", body()))
    )


def test_an_oblique_scan_turns_directions_and_keeps_gaps(tmp_path):
    affine = RAS.copy()
    affine[:3, :3] = Rotation.from_euler("z", 25, degrees=True).as_matrix() @ RAS[:3, :3]
    table = rows(save(tmp_path / "a.nii", body(), affine), max_distance=10.1)
    assert table[1, 2]["phrase"] == "right and a little anterior"
    assert table[1, 2]["direction_y"] == pytest.approx(np.sin(np.radians(25)), abs=1e-3)
    assert (table[1, 2]["distance"], table[1, 7]["contact"]) == pytest.approx((10, 120))


def test_a_tilted_gantry_shortens_the_gap_between_planes(tmp_path):
    labels = np.zeros((2, 40, 6), np.uint8)
    labels[..., 0], labels[..., 5] = 1, 2
    affine = np.eye(4)
    affine[1:3, 2] = np.sin(0.5), np.cos(0.5)
    assert rows(save(tmp_path / "a.nii", labels, affine))[1, 2]["distance"] == pytest.approx(4 * np.cos(0.5))


def test_sides_are_not_guessed(tmp_path):
    image = nibabel.Nifti1Image(body(), None)
    image.header.set_zooms((1, 2, 3))
    nibabel.save(image, tmp_path / "a.nii")
    nrrd.write(str(tmp_path / "a.nrrd"), body(), {"spacings": [1, 2, 3]})
    stack = body().T
    tifffile.imwrite(
        tmp_path / "a.tif", stack, imagej=True, resolution=(1, 0.5), metadata={"axes": "ZYX", "spacing": 3}
    )
    sizes = {"PhysicalSizeZ": 3, "PhysicalSizeY": 2000, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata={"axes": "ZYX", **sizes})
    for plane in stack:
        tifffile.imwrite(tmp_path / "pages.tif", plane, append=True)
    tables = [rows(tmp_path / name) for name in ("a.nii", "a.nrrd", "a.tif", "a.ome.tif")]
    tables += [rows(tmp_path / "pages.tif", spacing=(3, 2, 1)), rows(stack, kind="labels", spacing=(3, 2, 1))]
    for table in tables:
        assert (table[2, 1]["main"], table[7, 1]["main"], table[7, 1]["contact"]) == (
            "lower_x",
            "lower_z",
            120,
        )
    with pytest.warns(UserWarning, match="cannot be judged"):
        assert check_claims(tmp_path / "a.nii", [(2, "left", 1)])["holds"].to_pylist() == [None]


def test_names_come_from_the_header_unless_they_are_given(tmp_path):
    image = nibabel.Nifti1Image(body() * 0.9999999998, RAS, dtype=np.int16)
    labels = "".join(f'<Label Key="{key}"><![CDATA[{name}]]></Label>' for key, name in NAMES.items())
    xml = f"<CaretExtension><LabelTable>{labels}</LabelTable></CaretExtension>"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml.encode()))
    nibabel.save(image, tmp_path / "a.nii")
    (tmp_path / "names.csv").write_text("Name;ID\nMagen;2\n")
    row = rows(tmp_path / "a.nii", names=tmp_path / "names.csv")[1, 2]
    assert (row["a_label"], row["b_label"]) == ("liver", "Magen")
    claims = [("stomach", "left of", "liver"), ("bladder", "above", "liver")]
    assert check_claims(tmp_path / "a.nii", claims)["holds"].to_pylist() == [True, False]


def test_slicers_segments_may_overlap(tmp_path):
    lesion = np.zeros_like(body())
    lesion[22:24, 5:7, 9:11] = 1
    header = {"space": "RAS", "space directions": [[np.nan] * 3, *RAS[:3, :3]]}
    for number, (name, layer, label) in enumerate([("liver", 0, 1), ("stomach", 0, 2), ("lesion", 1, 1)]):
        header |= {
            f"Segment{number}_{key}": value
            for key, value in [("Name", name), ("Layer", layer), ("LabelValue", label)]
        }
    path = tmp_path / "a.seg.nrrd"
    nrrd.write(str(path), np.stack([body() % 7, lesion]), header)
    path.write_bytes(path.read_bytes().replace(b"lesion", "lésion".encode()))
    row = rows(path)[3, 1]
    assert [row[name] for name in ("a_label", "b_label", "main", "contact")] == [
        "lésion",
        "liver",
        "inside",
        0,
    ]


def test_a_folder_of_masks_is_one_scan_and_a_folder_of_scans_is_not(tmp_path):
    for label, name in NAMES.items():
        save(tmp_path / "masks" / f"{name}.nii.gz", (body() == label).astype(np.uint8))
    save(tmp_path / "masks" / "absent.nii.gz", body() * 0)
    # This mask is cropped, and stored from right to left.
    save(
        tmp_path / "masks" / "stomach.nii.gz",
        body()[9::-1],
        nibabel.affines.from_matvec(np.diag([-1, 2, 3]), [9, 0, 0]),
    )
    save(tmp_path / "masks" / "tilted.nii.gz", body() // 7, np.diag([1, 2, 2.5, 1]))
    with pytest.warns(UserWarning, match="tilted.nii.gz: its voxels are on another grid"):
        table = {(row["a_label"], row["b_label"]): row for row in rows(tmp_path / "masks").values()}
    assert (len(table), table["stomach", "liver"]["main"], table["stomach", "liver"]["distance"]) == (
        6,
        "left",
        10,
    )
    for name in "ab":
        save(tmp_path / "scans" / f"{name}.nii", body())
    assert len(set(relation_table(tmp_path / "scans")["image"])) == 2


@pytest.mark.parametrize(
    ("voxels", "words"),
    [
        (body() / 2, "fractions"),
        (body().astype(np.int16) - 1000, "must be a segmentation"),
        (np.stack([body()] * 2, -1), "2 time points or channels"),
        (np.random.default_rng(0).integers(1, 900, (50, 50, 3), np.int16), "intensities"),
    ],
)
def test_what_is_not_one_volume_of_labels_is_refused(tmp_path, voxels, words):
    with pytest.raises(ValueError, match=words):
        relation_table(save(tmp_path / "a.nii", voxels))


def test_a_damaged_scan_and_a_time_series_are_refused(tmp_path):
    path = save(tmp_path / "a.nii.gz", body())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"a\.nii\.gz: damaged"):
        relation_table(path)
    tifffile.imwrite(tmp_path / "a.tif", body(), imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(ValueError, match="time points"):
        relation_table(tmp_path / "a.tif")


def test_gaps_and_contacts_follow_their_definitions(rng):
    labels = rng.integers(1, 9, (7, 9, 8)) * (rng.random((7, 9, 8)) < 0.15)
    spacing = np.array([2.5, 1, 0.7])
    table = pairwise_volume_relations(labels, spacing=spacing)
    for i, j in np.argwhere(~np.eye(8, dtype=bool)):
        offsets = np.abs(np.argwhere(labels == i + 1)[:, None] - np.argwhere(labels == j + 1)).reshape(-1, 3)
        gap = np.linalg.norm((offsets - 1).clip(0) * spacing, axis=1).min()
        contact = offsets[offsets.sum(axis=1) == 1].sum(axis=0) @ (spacing.prod() / spacing)
        assert (table.distance[i, j], table.contact[i, j]) == pytest.approx((gap, contact))
        assert table.touching[i, j] == (gap == 0)


def test_a_ring_surrounds_a_long_rod_but_a_dent_does_not_surround_a_ball():
    z, y, x = np.indices((90, 41, 41)) - np.reshape([30, 20, 20], (3, 1, 1, 1))
    rod = np.hypot(y, x) < 4
    ring = (np.hypot(y, x) < 12) & (np.abs(z) < 3) & ~rod
    assert (relate_volumes(rod, ring).main, relate_volumes(ring, rod).main) == ("surrounded", "surrounds")
    sphere = ball(z.shape, (30, 20, 20), 12)
    assert relate_volumes(sphere, (z > 7) & (z < 20) & ~sphere).main == "lower_z"
    assert relate_volumes(sphere, ball(z.shape, (30, 20, 20), 16) & ~sphere).surrounded == 1
    assert relate_volumes(sphere, np.roll(sphere, 28, 0) | np.roll(sphere, -28, 0)).holds("between")
    assert relate_volumes(rod & sphere, sphere * 0.6).main == "inside"


@pytest.mark.parametrize("force", [0, -2, 1.5, "hybrid"])
def test_all_pairs_agree_with_the_relation_of_each(force):
    labels = body()
    labels[ball(labels.shape, (12, 6, 4), 4)] = 3
    table = pairwise_volume_relations(labels, ids=[1, 2, 3, 7], spacing=(1, 2, 3), force=force)
    for index, label in enumerate([1, 2, 3]):
        exact = relate_volumes(labels == label, labels == 7, spacing=(1, 2, 3), force=force)
        assert table[index, 3].direction @ exact.direction > np.cos(np.radians(1))
        assert table[3, index].degree([0, 0, -1]) == pytest.approx(exact.degree([0, 0, 1]), abs=0.04)
    with pytest.raises(ValueError, match="hybrid"):
        pairwise_volume_relations(labels, force=2)


SIDED = {1: "Kidney_L", 2: "Kidney_R", 3: "left lung", 4: "right lung"}


def sided_body():
    """Return two kidneys, and two lungs that meet at the midline."""
    labels = np.zeros((40, 10, 24), np.uint8)
    labels[2:12, :, :10], labels[28:38, :, :10] = 1, 2
    labels[4:20, :, 12:], labels[20:36, :, 12:] = 3, 4
    return labels


@pytest.mark.parametrize(
    ("where", "label", "flagged", "words"),
    [
        (np.s_[28:38, :2, 9], 1, 1, "2.0% of the right one is labelled left"),
        (np.s_[11, :2, :10], 2, 1, "2.0% of the left one is labelled right"),  # It faces the other kidney.
        (np.s_[20:36, :, 18:], 3, 3, "nearest parts"),  # It is joined to the left lung.
        (np.s_[28:38, :, :10], 1, 1, "no partner, and 50.0%"),
    ],
)
def test_a_part_with_the_other_sides_label_is_flagged(tmp_path, where, label, flagged, words):
    labels = sided_body()
    labels[where] = label
    first, second = check_claims(save(tmp_path / "a.nii", labels), "left-right", names=SIDED).to_pylist()
    assert (first["a"], first["holds"], second["holds"]) == (flagged, False, True)
    assert words in first["reason"]


def test_the_command_lists_and_draws_doubtful_scans_first(tmp_path):
    save(tmp_path / "scans" / "a.nii.gz", sided_body())
    save(tmp_path / "scans" / "b.nii.gz", sided_body()[::-1])
    save(tmp_path / "scans" / "c.nii.gz", sided_body(), None)
    (tmp_path / "names.csv").write_text("".join(f"{id},{name}\n" for id, name in SIDED.items()))
    words = ["relate", tmp_path / "scans", "--claims", "left-right", "--names", tmp_path / "names.csv"]
    result = CliRunner().invoke(app, list(map(str, [*words, "--json", "--plot", tmp_path / "sides.svg"])))
    found = [(row["image"][-8], row["holds"], row["reason"]) for row in json.loads(result.stdout)]
    assert found == [("b", False, "the sides are swapped")] * 2 + [("a", True, None)] * 2
    assert (result.exit_code, "c.nii.gz: it does not say how a patient lies" in result.stderr) == (3, True)
    drawing = (tmp_path / "sides.svg").read_text()
    assert ("b.nii.gz" in drawing, "a.nii.gz" in drawing) == (True, False)
