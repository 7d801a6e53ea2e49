"""These tests only parse: a wrong parse of such lists names the whole disk."""

import codecs

import pytest

from fhdgpu.inputs import parse_name_list

NAMES = ["./photos/a.jpg", "/data/café 蝶.png"]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\r", "\0"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_list_gives_its_names_in_every_marked_encoding(separator, mark, encoding):
    assert parse_name_list(mark + (separator.join(NAMES) + separator).encode(encoding)) == NAMES


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-32"])
@pytest.mark.parametrize("text", ["\r\n".join(NAMES), "./", "./a", "/蝶\n", "a.jpg", "."])
def test_wide_text_without_a_utf16_mark_never_names_more_than_it_says(encoding, text):
    if (text, encoding) == (".", "utf-16-le"):  # These bytes are also what `find . -print0` writes.
        assert parse_name_list(text.encode(encoding)) == ["."]
        return
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        parse_name_list(text.encode(encoding))


def test_lists_with_nuls_may_hold_real_names_of_one_character(tmp_path):
    for name in "01":
        (tmp_path / name).mkdir()
    assert parse_name_list(b"0\x001\x00") == ["0", "1"]
    assert parse_name_list(b".\0./0\0./1\0") == [".", "./0", "./1"]


def test_backslashes_are_separators_unless_a_file_has_them_in_its_name(tmp_path):
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats/tom.jpg").touch()
    (tmp_path / "odd\\name.jpg").touch()
    listed = b'.\\cats\\tom.jpg\r\n"cats\\tom.jpg" \r\nodd\\name.jpg\r\n\\\r\n'
    assert parse_name_list(listed) == ["./cats/tom.jpg", "cats/tom.jpg", "odd\\name.jpg", "\\"]
