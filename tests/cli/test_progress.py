"""The progress lines of a command whose output is not a terminal."""

from types import SimpleNamespace

from fhdgpu.cli import progress


def test_the_time_left_leaves_out_the_wait_for_the_first_result(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress_bar("Describing") as show:
        # Compiling takes 20 s, and then 100 images take a second.
        for clock.now, done in (0, 0), (20, 16), (25, 516), (30, 1016):
            show(done, 3016)
    assert capsys.readouterr().err == "Describing: 1,016 of 3,016, 100 images/s, 20 s left\n"
