"""The option `--claims` of `fhdgpu relate`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .output import Output
from .terminal import print_message, quantity

if TYPE_CHECKING:
    from ..relations.claim_tables import Claims
    from ..relations.scenes import Scene, TableSettings


def write_claims(
    files: Iterable[list["Scene"]], claims: "Claims", settings: "TableSettings", output: Output
) -> list[tuple[str, str]]:
    """Write a row for each claim, and say how many hold. Return those that cannot be judged, each with the cause."""
    from ..outputs import ResultTable
    from ..relations.claims import check_scenes

    if not claims.rows:
        raise ValueError("The table of claims has no rows.")
    table = check_scenes(files, claims, settings)
    output.write(ResultTable.from_arrow(table.schema, [table]))
    holds = table["holds"].to_pylist()
    print_message(
        f"Checked {quantity(len(holds), 'claim')}: {holds.count(True):,} true, {holds.count(False):,} false."
    )
    explained = table.filter(table["reason"].is_valid()).to_pylist()
    missing = [row["reason"] for row in explained if row["holds"] is not None]
    if missing:
        print_message(f"An object is missing in {len(missing):,} of them; in the first, {missing[0]}.")
    return [
        (f"{row['a_label']}, {row['relation']}, {row['b_label']}", row["reason"])
        for row in explained
        if row["holds"] is None
    ]
