"""Checking claims, such as "cup, left of, plate", against the objects of scenes."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..forces.frames import Frames
from ..runtime import offsets_of, on_gpu_of_arguments
from .claim_names import Names
from .claim_tables import Claim, Claims, read_claims
from .laterality import check_sides, sides_table
from .measures import PairMeasures
from .readers import ReadOptions
from .readers.columns import id_array, text_array
from .scenes import Scene, TableSettings
from .table import scenes_of
from .wordings import Meaning, judge_unnegated, meaning_of

#: A claim about two labels may stand for this many pairs of objects.
MAX_PAIRS = 1_000_000
# The columns of the result, with their types. Those without one hold ids.
_COLUMNS = {
    **{"image": pa.string(), "a": None, "b": None, "a_label": pa.string(), "b_label": pa.string()},
    **{"relation": pa.string(), "holds": pa.bool_(), "degree": pa.float64(), "distance": pa.float64()},
    "reason": pa.string(),
}


class _Trial(NamedTuple):
    """One claim about one scene, which its pairs of objects have yet to decide."""

    row: dict[str, Any]
    scene: int
    meaning: Meaning
    pairs: list[tuple[int, int]]  # the objects' positions in the scene


@on_gpu_of_arguments
def check_claims(
    objects: Any,
    claims: Any,
    *,
    kind: str | None = None,
    ids: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    names: Any = None,
    force: Any = 0.0,
    spacing: Any = None,
    y_up: bool | None = None,
    crs: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> pa.Table:
    """Check statements such as "cup, left of, plate" against one frame of objects, or an annotation file.

    A claim names each object by its id, or by its label in any case. If several objects have the label, the claim
    holds if it does for some pair of them, and a negated claim if it does for all. A claim about a missing object is
    false.

    Parameters
    ----------
    objects : frame, dict or path
        The objects, as in `relation_table`.
    claims : path, data frame, pyarrow.Table or list
        Rows of `a`, `relation` and `b`, with or without an `image` before them. A claim without an image is checked in
        every image, unless an id tells which. If a name is both an id and a label, head its column `a_id` or
        `a_label`. The relations are those of `Relation.holds`.
        Or "left-right", which checks the pairs of a scan's structures whose names differ only by their side.
    kind, ids, names, force, spacing, y_up, crs, device, n_jobs
        As in `relation_table`.
    labels : sequence, optional
        One class label for each object of a frame.

    Returns
    -------
    pyarrow.Table
        A row for each claim and image, in the claims' order: the `image` if the objects have one, the ids `a` and `b`
        and the labels of the pair that decides, the `relation`, `holds`, a `degree` from 0 to 1, and the `distance`.
        `holds` is null if a claim cannot be judged, as "behind" cannot without depth. `reason` then says why, and it
        also names a missing object.

    Examples
    --------
    >>> import fhdgpu
    >>> boxes = {"cup": [10, 30, 20, 40], "plate": [25, 32, 55, 40]}
    >>> claims = [("cup", "to the left of", "plate"), ("cup", "on", "plate"), ("fork", "near", "plate")]
    >>> fhdgpu.check_claims(boxes, claims)["holds"].to_pylist()
    [True, False, False]
    """
    table = None if isinstance(claims, str) and claims == "left-right" else read_claims(claims)
    images = None if table is None else table.images
    scenes = scenes_of(objects, ReadOptions(kind, y_up, images, names, spacing, crs), ids)
    if labels is not None:
        if len(scenes) > 1 or len(labels) != len(scenes[0].ids):
            raise ValueError("labels must have one entry for each object of one frame.")
        scenes = [replace(scenes[0], labels=text_array(labels))]
    if table is None:
        result = sides_table(map(check_sides, scenes))
    else:
        result = check_scenes([scenes], table, TableSettings(None, force, spacing, device, n_jobs))
    reasons = result.filter(result["holds"].is_null())["reason"]
    if len(reasons):
        warnings.warn(f"{len(reasons):,} of the claims cannot be judged: {reasons[0]}.", stacklevel=3)
    return result


def check_scenes(files: Iterable[list[Scene]], claims: Claims, settings: TableSettings) -> pa.Table:
    """Return the table of `check_claims` for the scenes of some files, of which one is needed at a time."""
    numbers_by_image = defaultdict(list)
    for number, claim in enumerate(claims.rows):
        numbers_by_image[claim.image].append(number)
    rows: list[list[dict[str, Any]]] = [[] for _ in claims.rows]
    has_images = False
    for scenes in files:
        names = Names(scenes, claims.headings)
        has_images = bool(scenes[0].constants)
        # A scene without a name is the only one, so all claims are about it.
        images = ["", *names.images] if has_images else numbers_by_image
        trials: list[_Trial] = []
        for number in itertools.chain.from_iterable(numbers_by_image.get(image, ()) for image in images):
            rows[number] += _prepare(claims.rows[number], names, trials)
        if trials:
            _decide(trials, names, settings)

    listed = []
    for claim, found in zip(claims.rows, rows, strict=True):
        listed += found or [_row(claim, reason=f'the annotations have no image "{claim.image}"')]
    columns = {}
    for name, arrow_type in _COLUMNS.items():
        values = [row.get(name) for row in listed]
        columns[name] = id_array(values) if arrow_type is None else pa.array(values, arrow_type)
    return pa.table(columns).drop_columns([] if has_images else ["image"])


def _row(claim: Claim, **found: Any) -> dict[str, Any]:
    """Return a row of the result, which repeats the claim's words where nothing else was found."""
    return {"image": claim.image, "a_label": claim.a, "b_label": claim.b, "relation": claim.relation} | found


def _prepare(claim: Claim, names: Names, trials: list[_Trial]) -> list[dict[str, Any]]:
    """Return a claim's row for each scene that it is about, and add those that need measuring to `trials`."""
    try:
        meaning = meaning_of(claim.relation, names.scenes[0].sides)
        candidates = {
            scene: (names.positions(claim, "a", scene), names.positions(claim, "b", scene))
            for scene in names.scenes_of(claim)
        }
    except ValueError as error:
        return [_row(claim, reason=str(error))]
    rows = []
    for scene, (arguments, referents) in candidates.items():
        row = _row(claim, image=str(names.scenes[scene].constants.get("image")))
        rows.append(row)
        if len(arguments) * len(referents) > MAX_PAIRS:
            row["reason"] = f"its labels stand for over {MAX_PAIRS:,} pairs of objects"
        elif pairs := [(a, b) for a in arguments for b in referents if a != b]:
            trials.append(_Trial(row, scene, meaning, pairs))
        else:
            missing = f'"{claim.a}"' if not arguments else f'{"second " if referents else ""}"{claim.b}"'
            row.update(holds=False, degree=0.0, reason=f"there is no {missing}")
    return rows


def _decide(trials: list[_Trial], names: Names, settings: TableSettings) -> None:
    """Measure the pairs of a file's trials, and fill each trial's row from the pair that supports it best."""
    trials = sorted(trials, key=attrgetter("scene"))
    pairs_by_scene = [
        (names.scenes[scene], np.array([pair for trial in in_scene for pair in trial.pairs], np.int64))
        for scene, in_scene in itertools.groupby(trials, attrgetter("scene"))
    ]
    parts = [scene.measure(settings, pairs)[1] for scene, pairs in _join_boxes(pairs_by_scene)]
    measures = PairMeasures.concatenate(parts)

    counts = [len(trial.pairs) for trial in trials]
    holds = np.zeros(sum(counts), bool)
    degrees = np.zeros(sum(counts))
    for relations in {trial.meaning.relations for trial in trials}:
        chosen = np.repeat([trial.meaning.relations == relations for trial in trials], counts)
        holds[chosen], degrees[chosen] = judge_unnegated(measures.take(chosen), relations)

    # Within each trial, the pairs that hold come first, by falling degree and then by rising distance.
    order = np.lexsort((measures.distance, -degrees, ~holds, np.repeat(np.arange(len(trials)), counts)))
    starts = offsets_of(counts)[:-1]
    for (row, scene, meaning, candidates), start, best in zip(trials, starts, order[starts], strict=True):
        for column, position in zip("ab", candidates[best - start], strict=True):
            row[column] = names.ids[scene][position]
            row[f"{column}_label"] = names.labels[scene][position]
        row["distance"] = measures.distance[best]
        if row["distance"] == np.inf:
            row.update(holds=False, degree=0.0, reason="an object is empty")
        elif meaning.is_negated:
            row.update(holds=not holds[best], degree=1 - degrees[best])
        else:
            row.update(holds=holds[best], degree=degrees[best])


def _join_boxes(pairs_by_scene: list[tuple[Scene, np.ndarray]]) -> list[tuple[Scene, np.ndarray]]:
    """Return a file's scenes of boxes as one, since a call costs as much as a hundred of their pairs."""
    scenes, pairs = zip(*pairs_by_scene, strict=True)
    if len(scenes) == 1 or not all(getattr(scene.objects, "kind", None) == "boxes" for scene in scenes):
        return pairs_by_scene
    offsets = offsets_of([len(scene.ids) for scene in scenes])
    boxes = Frames.of(np.concatenate([scene.objects.frames[0] for scene in scenes]), "boxes")
    joined = Scene(objects=boxes, ids=id_array(range(offsets[-1])), y_up=scenes[0].y_up)
    return [(joined, np.concatenate([own + offset for own, offset in zip(pairs, offsets, strict=False)]))]
