"""`fhdgpu search`."""

from typing import Annotated, Any

import typer

from . import options
from .terminal import end_with_skips, fail_with_skip, print_heading, print_json, print_table, save, say

_PLOTTED_QUERIES, _PLOTTED_NEIGHBORS = 12, 12


def search(
    store: options.StorePath,
    queries: Annotated[list[str], options.pictures_argument("QUERY...")],
    masks: options.Masks = None,
    object: options.Object = None,
    k: Annotated[int, typer.Option("-k", min=1, help="How many neighbors.")] = 10,
    alpha: options.Alpha = 0.5,
    matching: options.Matching = "aligned",
    invariance: options.Invariance = "none",
    shortlist: Annotated[
        int | None, typer.Option(min=1, help="Search approximately, ranking only this many candidates.")
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find each query's nearest images in a store."""
    from ..collection import ClusterIndex, connected, describe_queries
    from ..inputs import Inputs
    from ..store import open_store

    opened = open_store(store)
    if not len(opened):
        raise ValueError(f"{store} holds no images.")
    with connected(scheduler, device) as client:
        here = device if client is None else "cpu"
        index = opened.index(device=here, n_jobs=jobs)
        inputs = Inputs(options.expand(queries), masks, "skip" if object is None else "find")
        described = describe_queries(opened, inputs, object, device=here, n_jobs=jobs)
        options.check_output(plot, overwrite, masks, *(entry.file.path for entry in described.entries))
        skips = [(inputs.name_of(entry), cause) for entry, cause in described.skipped]
        if not described.entries:
            fail_with_skip(skips)
        found = (index if client is None else ClusterIndex(opened, client, device=device)).search(
            described.vectors, k, alpha=alpha, matching=matching, invariance=invariance, shortlist=shortlist
        )
    path_of = opened.path_of if found.ids.size < 1000 else opened.paths.__getitem__
    results: list[dict[str, Any]] = [
        {
            "query": inputs.name_of(entry),
            "neighbors": [
                {"path": path_of(id), "distance": distance, "angle": angle, "mirrored": mirrored}
                for distance, id, angle, mirrored in zip(*row, strict=True)
                if id >= 0
            ],
        }
        for entry, *row in zip(described.entries, *(part.tolist() for part in found), strict=True)
    ]
    if json:
        print_json(results)
    else:
        _print(results, posed=invariance != "none")
    if plot is not None:
        if len(results) > _PLOTTED_QUERIES or k > _PLOTTED_NEIGHBORS:
            say(f"The figure shows at most {_PLOTTED_QUERIES} queries and {_PLOTTED_NEIGHBORS} neighbors.")
        save(_draw(opened, described.entries, results, object), plot, overwrite)
    end_with_skips(skips)


def _print(results: list[dict[str, Any]], posed: bool) -> None:
    for i, result in enumerate(results):
        print_heading(result["query"], is_first=not i)
        rows = [["rank", "distance", *["angle", "mirrored"] * posed, "path"]]
        for rank, one in enumerate(result["neighbors"], 1):
            pose = [f"{one['angle']:g}°", "yes" if one["mirrored"] else "no"]
            rows.append([str(rank), f"{one['distance']:.5f}", *pose * posed, one["path"]])
        print_table(rows, numbers=range(3 if posed else 2))


def _draw(store: Any, queries: list[Any], results: list[dict[str, Any]], object: str | None) -> Any:
    from .. import figures
    from ..outputs import printable
    from ..store import StoredPictures

    pictures, rows, captions = StoredPictures(store), [], []
    for query, result in zip(queries[:_PLOTTED_QUERIES], results, strict=False):
        shown = result["neighbors"][:_PLOTTED_NEIGHBORS]
        rows.append([query.sample(), *(pictures.entry(one["path"]).sample() for one in shown)])
        captions.append(
            [
                printable(result["query"]),
                *(f"{printable(one['path'])}\n{one['distance']:.3g}" for one in shown),
            ]
        )
    return figures.neighbors(rows, captions, object=object or store.settings["object"])
