"""Class labels from tables, dicts, folders and patterns."""

import os
from pathlib import Path

import numpy as np
import pytest

from fhdgpu import Masked
from fhdgpu.images import ImageList
from fhdgpu.labels import image_labels, labels_of, search_paths

PATHS = ["cats/1.jpg", "cats/2.jpg", "dogs/é 3.jpg"]
NUMBERED = ["0.jpg", "1.jpg", "2.jpg"]


@pytest.fixture
def from_csv(tmp_path):
    """Return a function that saves text as a CSV file, and returns the labels that it gives to some paths."""

    def read(text, paths=PATHS, root="/missing/photos", encoding="utf-8", **columns):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return labels_of(paths, root, tmp_path / "labels.csv", **columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ncats/1.jpg,a\ncats/2.jpg,a\ndogs/é 3.jpg,b",
        "\ufeffcats/1.jpg;a\r\n\r\n cats/2.jpg ; a \r\n;\r\ndogs/e\u0301 3.jpg;b\r\n",
        'My labels, 2026\n\nid,Class,File\n1,a,"1.jpg"\n2,a, "2.jpg"\n3,b,é 3.jpg\n4,b,other.jpg\nTotal,,\n',
        "sep=\t\nname\tkind\t\nC:\\data\\cats\\1.jpg\ta\t\n./cats/2.JPG\ta\t\ndogs/é 3\tb\t\n",
        ",file,kind\r0,photos/cats/1.jpg,a\r1,/missing/photos/cats/2.jpg,a\r2,é 3.jpg,b\r",
    ],
)
def test_tables_are_read_as_people_save_them(from_csv, text):
    assert from_csv(text) == ["a", "a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_excels_encodings_give_the_same_labels(from_csv, encoding):
    assert from_csv("1.jpg;café\r\n2.jpg;5 €\r\né 3.jpg;Å", encoding=encoding) == ["café", "5 €", "Å"]


@pytest.mark.parametrize(
    "text",
    [
        "id,filename,label\n0,2.jpg,c\n1,0.jpg,a\n2,1.jpg,b",
        "id,image_id,label\n0,2,c\n1,0,a\n2,1,b",
        "index,Bild,label\n0,2.jpg,c\n1,0.jpg,a\n2,1.jpg,b",
        "id,label\n2,c\n0,a\n1,b",
    ],
)
def test_row_numbers_are_not_taken_for_file_names(from_csv, text):
    assert from_csv(text, NUMBERED) == ["a", "b", "c"]


def test_numbered_classes_are_not_taken_for_file_names(from_csv):
    text = "".join(f"{i},{i % 2}\n" for i in range(9))
    assert from_csv(text, [f"{i}.jpg" for i in range(9)]) == list("010101010")


@pytest.mark.parametrize("prefix", ["", "../", "data/", "/missing/data/", "D:\\sets\\"])
@pytest.mark.parametrize("folder", ["", "cats/"])
def test_a_name_in_another_folder_labels_nothing(from_csv, tmp_path, prefix, folder):
    root = tmp_path / "data" / "train"
    root.joinpath(folder).mkdir(parents=True)
    prefix = f"../{tmp_path.name}/data/" if prefix == "../" else prefix
    paths = [f"{folder}1.jpg", f"{folder}2.jpg"]
    other = f"{prefix}test/{folder}1.jpg,wrong\n"
    assert from_csv(f"{other}{prefix}train/{folder}2.jpg,right", paths, str(root)) == [None, "right"]
    with pytest.raises(ValueError, match=r"none of the stored images.*test/"):
        from_csv(other, paths, str(root))


def test_a_name_may_lead_through_a_link(from_csv, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "images").symlink_to("disk")
    assert from_csv("images/0.jpg,a", NUMBERED, str(tmp_path / "disk")) == ["a", None, None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1.jpg,a\n1.jpg,b", "row 2.*both a and b"),
        ("1.jpg,a,x\n", "2, 3 could each hold the labels.*`label_column`"),
        ("file,category,species\n1.jpg,a,x\n", "'category', 'species'"),
        ("old,new,label\n1.jpg,é 3.jpg,a", "'old', 'new' could each hold the file names.*`file_column`"),
        ("x.jpg,a", "none of the stored"),
        ("id,file,label\n1,other/1.jpg,a", "none of the stored"),
        ("2.jpg,a", "several stored"),
        ("file,label\n1.jpg,red, large", "row 2 has more cells"),
        ('1.jpg,"a\ncats/2.jpg,b', "quote left open"),
        ("1.jpg\n2.jpg", "a column of file names and one of labels"),
        ("PK\x03\x04", "Save the sheet as CSV"),
    ],
)
def test_an_ambiguous_table_names_the_cause(from_csv, text, words):
    with pytest.raises(ValueError, match=words):
        from_csv(text, [*PATHS, "dogs/2.jpg"])


def test_columns_are_chosen_by_heading_or_number(from_csv):
    text = "Title\nold,new,color,size\n0.jpg,1.jpg,red,big"
    assert from_csv(text, NUMBERED, file_column="new", label_column="Color") == [None, "red", None]
    assert from_csv(text, NUMBERED, file_column=1, label_column="4") == ["big", None, None]
    with pytest.raises(ValueError, match=r"`label_column` is 'hue'.*'color'"):
        from_csv(text, NUMBERED, file_column="new", label_column="hue")


def test_missing_values_are_no_class(from_csv):
    assert from_csv("file,label,size\n0.jpg,,3\n1.jpg,NA,3\n2.jpg,None,3", NUMBERED) == [None, None, "None"]
    assert labels_of(NUMBERED, "/", np.array([1, np.nan, 2])) == [1, None, 2]
    assert labels_of(NUMBERED, "/", np.ma.array([1, 2, 3], mask=[0, 1, 0])) == [1, None, 3]


def test_a_dict_goes_by_name_and_keeps_its_types():
    labels = {"é 3.jpg": 7, Path("cats/1.jpg"): ("a", 1), "other.jpg": 0}
    assert labels_of(PATHS, "/", labels) == [("a", 1), None, 7]
    with pytest.raises(ValueError, match="none of the stored"):
        labels_of(PATHS, "/", {"a": 1, "b": 2, "c": 3})
    with pytest.raises(ValueError, match="must be a list"):
        labels_of(PATHS, "/", {"a", "b", "c"})


def test_pandas_objects_go_by_name_unless_they_have_row_numbers():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": [0, 1, 2], "file": ["2.jpg", "0.jpg", "1.jpg"], "label": [5, 6, pd.NA]})
    for labels in frame, frame.set_index("file"), frame.set_index("file")["label"]:
        assert labels_of(NUMBERED, "/", labels) == [6, None, 5]
    assert labels_of(NUMBERED, "/", frame["label"][::-1]) == [None, 6, 5]


def test_images_in_a_list_are_labelled_by_name_only_if_they_have_one(tmp_path):
    paths = [tmp_path / "a" / "1.jpg", Masked(str(tmp_path / "b" / "1.jpg"), "mask.png")]
    images = ImageList.of([*paths, paths[0]])
    assert image_labels(images, {"b/1.jpg": 2, "a/1.jpg": 1}) == [1, 2, 1]
    assert image_labels(images) == ["a", "b", "a"]
    with pytest.raises(ValueError, match="must be a list"):
        image_labels(ImageList.of([np.zeros((2, 2))]), {"1.jpg": 1})


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["apple/red", "pepper/red", "pepper/green"], ["apple/red", "pepper/red", "green"]),
        (["train/cat", "test/cat", "val/dog", ""], ["cat", "cat", "dog", "photos"]),
        (["train/apple/red", "test/apple/red", "test/pepper/red"], ["apple/red", "apple/red", "pepper/red"]),
        (["shard-0.tar/cat", "shard-1.tar/cat"], ["cat", "cat"]),
        (["red fox", "red\xa0fox", "red fox "], ["red fox"] * 3),
        (["café", "cafe\u0301"], ["café", "café"]),
    ],
)
def test_folders_are_one_class_exactly_when_they_name_the_same_thing(folders, expected):
    assert labels_of([f"{folder}/1.jpg".lstrip("/") for folder in folders], "/photos") == expected


@pytest.mark.skipif(os.name == "nt", reason="A backslash separates folders on Windows.")
def test_a_backslash_is_part_of_a_folders_name():
    assert labels_of(["AC\\DC/1.jpg", "DC/1.jpg", "1.jpg"], "/a\\b") == ["AC\\DC", "DC", "a\\b"]


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000", " \u200e", "\xad "])
def test_another_kind_of_space_does_not_split_a_class(from_csv, space):
    labels = ["red fox", f"red{space}fox"]
    assert from_csv(f"0.jpg,{labels[0]}\n1.jpg,{labels[1]}", NUMBERED[:2]) == ["red fox"] * 2
    assert labels_of(NUMBERED[:2], "/", labels) == ["red fox"] * 2
    assert labels_of([f"{label}_1.jpg" for label in labels], "/", label_pattern="(.*)_") == ["red fox"] * 2


def test_the_level_that_a_pattern_divides_by_is_no_part_of_a_class():
    paths = ["monday/cat/1.jpg", "friday/cat/1.jpg"]
    assert labels_of(paths, "/", split_matches=search_paths(paths, "^monday/", "train_pattern")) == [
        "cat",
        "cat",
    ]


def test_a_pattern_sees_both_spellings_of_an_accent():
    assert labels_of(["café_1.jpg", "cafe\u0301_2.jpg"], "/", label_pattern=r"(\w+)_") == ["café", "café"]
