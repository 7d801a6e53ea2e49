"""Claims: their wordings, the objects that they name, and `fhdgpu relate --claims`."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

from fhdgpu import check_claims, relate
from fhdgpu.relations.measures import PATIENT_SIDES
from fhdgpu.relations.wordings import meaning_of
from tests.relations.test_table import _in_a_new_folder, call, rows_of  # noqa: F401

TABLE = [0, 40, 100, 70]
OBJECTS = [
    (1, "Cup", [10, 30, 10, 10]),
    (1, "Cup", [80, 30, 10, 10]),
    (1, "plate", [40, 35, 20, 5]),
    (1, "dining_table", [0, 40, 100, 30]),
    (2, "Cup", [70, 0, 10, 10]),
    (2, "plate", [0, 0, 20, 10]),
]
COCO = {
    "images": [{"id": id, "file_name": f"shots/{name}.jpg"} for id, name in enumerate(["x", "y", "bare"], 1)],
    "annotations": [
        {"id": id, "image_id": image, "label": label, "bbox": box}
        for id, (image, label, box) in enumerate(OBJECTS, 11)
    ],
}


@pytest.mark.parametrize(
    ("box", "true", "false"),
    [
        (
            [40, 30, 50, 40],
            "on; on top of; Above; north of; near; is next to; touches",
            "under; far from; in",
        ),
        ([40, 0, 50, 10], "over; on the top of; near; doesn't touch; outside", "on; next to; not above"),
        ([-20, 50, -10, 60], "to the left of; LEFT_OF; at the left side of; west; beside", "on; north-west"),
        ([200, -80, 210, -70], "northeast of; upper right; east of; far away from", "near; south east; left"),
        ([40, 50, 50, 60], "within; on; close to; overlaps", "next to; out of; contains; far from"),
        ([40, 70, 50, 80], "beneath; south of; against; on side of", "on; on the right of"),
        ([5, 5, 5, 5], "", "near; far from; not left of; on; outside"),
    ],
)
def test_wordings_mean_what_they_say(box, true, false):
    relation = relate(box, TABLE)
    expected = dict.fromkeys(filter(None, true.split("; ")), True) | dict.fromkeys(false.split("; "), False)
    assert {wording: relation.holds(wording) for wording in expected} == expected
    table = check_claims({"it": box, "table": TABLE}, [("it", wording, "table") for wording in expected])
    assert table["holds"].to_pylist() == list(expected.values())
    assert all(0 <= degree <= 1 for degree in table["degree"].to_pylist())


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_nearness_is_half_true_at_its_greatest_gap_in_any_unit(unit):
    boxes = unit * np.array([[0, 0, 3, 4], [7, 0, 10, 4], [6.9, 0, 9.9, 4], [7.1, 0, 10.1, 4]])
    table = check_claims(boxes, [(0, wording, b) for wording in ("near", "far from") for b in (1, 2, 3)])
    assert table["degree"].to_numpy()[[0, 3]] == pytest.approx(0.5)
    assert table["holds"].take([1, 2, 4, 5]).to_pylist() == [True, False, False, True]


def test_a_box_that_is_nearly_inside_another_has_at_most_its_main_side():
    for side in 10, 30, 50, 80, 90, 100:
        shift = 0.03 * side
        relation = relate([-shift, -shift, side - shift, side - shift], [0, 0, 100, 100])
        assert relation.inside == pytest.approx(0.94, abs=0.001)
        assert not relation.holds("left")
        assert relation.holds("above") == (relation.above >= 0.1)


def test_depth_needs_a_patient():
    assert meaning_of("behind", PATIENT_SIDES).relations == ("posterior",)
    assert meaning_of("above", PATIENT_SIDES).relations == ("superior",)
    for wording, words in (
        ("in front of", "needs depth"),
        ("facing", "must be one of"),
        ("left right", "must"),
    ):
        with pytest.raises(ValueError, match=words):
            relate(TABLE, TABLE).holds(wording)


def test_a_label_stands_for_any_of_its_objects():
    claims = [
        ("x", "cup", "left of", "plate"),
        ("x.jpg", "the cup", "right of", "plate"),
        ("shots/x.jpg", "cup", "not left of", "plate"),
        (1, "plate", "on", "Dining table"),
        ("x", "cup", "left of", "cup"),
        ("y", "cup", "left of", "cup"),
        ("bare", "cup", "not near", "plate"),
    ]
    table = check_claims(COCO, claims)
    assert table.select(["a", "b", "holds", "reason"]).to_pydict() == {
        "a": [11, 12, 11, 13, 11, None, None],
        "b": [13, 13, 13, 14, 12, None, None],
        "holds": [True, True, False, True, True, False, False],
        "reason": [None] * 5 + ['there is no second "cup"', 'there is no "cup"'],
    }
    assert table["degree"][0].as_py() == relate([10, 30, 20, 40], [40, 35, 60, 40]).left


def test_a_claim_without_an_image_is_about_all_unless_an_id_tells():
    table = check_claims(COCO, [("cup", "right of", "plate"), (15.0, "left of", "plate")])
    assert table["image"].to_pylist() == [f"shots/{name}.jpg" for name in ("x", "y", "bare", "y")]
    assert table["holds"].to_pylist() == [True, True, False, False]


def test_loaded_results_keep_their_images_and_labels():
    results, claims = COCO["annotations"], [("cup", "left of", "plate")]
    assert check_claims(results, claims)["holds"].to_pylist() == [True, False]
    assert check_claims(results[4:], [("cup", "right of", "plate")])["holds"].to_pylist() == [True]


def test_the_headings_of_a_data_frame_are_never_a_claim():
    with pytest.raises(ValueError, match="needs the columns a, relation, b"):
        check_claims(COCO, pd.DataFrame([("cup", "left of", "plate")]))


def test_a_name_that_is_an_id_and_a_label_is_not_guessed():
    boxes, labels = [[0, 0, 9, 9], [20, 0, 29, 9]], np.array([1, 0])
    with pytest.warns(UserWarning, match="both an id and a label"):
        assert check_claims(boxes, [(0, "left", 1)], labels=labels)["holds"].to_pylist() == [None]
    for ending, expected in ("id", True), ("label", False):
        claims = [{f"a_{ending}": 0, "relation": "left", f"b_{ending}": 1}]
        columns = pa.Table.from_pylist(claims)
        for table in claims, pd.DataFrame(claims), columns, columns.to_pydict():
            assert check_claims(boxes, table, labels=labels)["holds"].to_pylist() == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "y, cup, right of, plate\ny, cup, left of, plate",
        "Claims\n\nPredicate;Subject;Object;File name;note\nright of;cup;plate;y;a, b\n;;\nleft of;cup;plate;y",
        "a\trelation\tb\n15\tright of\t16\n15\tleft of\t16",
    ],
)
def test_the_command_reads_claims_as_people_write_them(tmp_path, text):
    (tmp_path / "a.json").write_text(json.dumps(COCO))
    (tmp_path / "claims.csv").write_text(text, "utf-16")
    rows = rows_of(call("a.json", "--claims", "claims.csv"))
    found = [(row["a_label"], row["b_label"], row["holds"]) for row in rows]
    assert found == [("Cup", "plate", "true"), ("Cup", "plate", "false")]


def test_the_command_reports_claims_that_cannot_be_judged(tmp_path):
    for name, row in ("a.png", [1, 0, 2]), ("b.png", [2, 0, 1]):
        Image.fromarray(np.array([row], np.uint8)).save(name)
    (tmp_path / "claims.csv").write_text("a,1,left,2\nb,1,left,2\nb,1,behind,2\nc,1,left,2")
    result = call("a.png", "b.png", "--claims", "claims.csv", status=3)
    assert [row["holds"] for row in rows_of(result)] == ["true", "false", "", ""]
    assert "needs depth" in result.stderr
    assert 'no image "c"' in result.stderr
