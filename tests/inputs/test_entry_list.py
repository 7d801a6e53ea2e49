import tracemalloc

import pytest

from fhdgpu.inputs import Entry, EntryList, File, Inputs
from fhdgpu.inputs.archives import Member


def photograph(number):
    name = f"2024/holiday {number // 500}/IMG_{number:05}.jpg"
    time = 1_700_000_000_000_000_000 + number * 7_919_000_123
    return Entry(name, File(f"/home/user/photos/{name}", 3_000_000 + number**2 % 999_983, time, time, number))


@pytest.mark.parametrize("count", [0, 1, 256, 1500])
def test_an_entry_list_reads_like_a_list(count):
    member = Member("/a.tar", (1, 2, 3, 4), 5, 6, 512)
    unusual = Entry("caf\udce9.png", File("/a.tar/caf\udce9.png", member=member), File("", problem="no mask"))
    entries = [unusual if number % 100 == 0 else photograph(number) for number in range(count)]
    compact = EntryList(iter(entries))
    assert len(compact) == count
    assert list(compact) == entries
    assert [compact[index] for index in range(-count, count, 7)] == (entries * 2)[::7]
    assert compact[250:520] == entries[250:520]
    with pytest.raises(IndexError):
        compact[count]


def test_an_entry_takes_under_fifty_bytes():
    tracemalloc.start()
    try:
        entries = EntryList(map(photograph, range(20_000)))
        size, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size < 50 * len(entries)


def test_overlapping_inputs_list_each_file_once(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("a.png", "b.png", "inner/c.png"):
        (tmp_path / name).touch()
    inputs = Inputs([tmp_path / "b.png", tmp_path, tmp_path / "inner", tmp_path / "a.png"])
    assert [entry.path for entry in inputs.entries()] == ["b.png", "a.png", "inner/c.png"]
