"""`fhdgpu relate --claims left-right`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .output import PlottedOutput
from .terminal import print_message, quantity, save_figure

if TYPE_CHECKING:
    from ..relations.scenes import Scene

_MAX_VIEWS = 24


def write_sides(scenes: Iterable["Scene"], output: PlottedOutput) -> list[tuple[str, str]]:
    """Write a row for each pair, and draw the worst scans. Return those that cannot be checked, with the causes."""
    from ..outputs import ResultTable
    from ..relations.laterality import check_sides, doubt, sides_table

    checked, skips = [], []
    views: list[tuple[Any, Any]] = []
    for scene in scenes:
        rows = check_sides(scene)
        if "holds" not in rows[0]:
            skips.append((scene.name, rows[0]["reason"]))
            continue
        checked.append(rows)
        if output.plot is not None:
            from ..figures import laterality

            views.append((doubt(rows[0]), laterality.front_view(scene, rows)))
            views = sorted(views, key=lambda view: view[0])[:_MAX_VIEWS]
    if not checked:
        raise ValueError("Left and right cannot be checked in {}: {}.".format(*skips[0]))
    table = sides_table(checked)
    output.write(ResultTable.from_arrow(table.schema, [table]))
    n_doubtful = sum(not rows[0]["holds"] for rows in checked)
    print_message(f"Checked the sides in {quantity(len(checked), 'scan')}: {n_doubtful:,} doubtful.")
    if output.plot is not None:
        figure = laterality.draw_front_views([view for _, view in views[: n_doubtful or None]])
        save_figure(figure, output.plot, output.overwrite)
    return skips
