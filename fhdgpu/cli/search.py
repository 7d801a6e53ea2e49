"""The command `fhdgpu search`, which lists the stored images that are nearest to queries or to each other."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .method_options import Weights, parse_weights
from .progress import progress_bar
from .terminal import (
    end_with_skips,
    fail_with_skip,
    print_message,
    save_figure,
    warn_about_objects,
    write_csv,
    write_json,
)


def search(
    store: options.StorePath,
    queries: Annotated[list[str] | None, options.images_argument("QUERY")] = None,
    all_stored: Annotated[
        bool,
        typer.Option("--all", help="List the neighbors of every stored image, as CSV. It takes no queries."),
    ] = False,
    masks: options.Masks = None,
    object: options.Object = None,
    k: Annotated[int, typer.Option("-k", min=1, help="The number of neighbors to list.")] = 10,
    exclude_self: Annotated[
        bool, typer.Option("--exclude-self", help="A query that is in the store does not find itself.")
    ] = False,
    alpha: options.Alpha = 0.5,
    matching: options.Matching = "aligned",
    invariance: options.Invariance = "none",
    weights: Weights = None,
    rerank: options.Rerank = False,
    rerank_depth: options.RerankDepth = None,
    shortlist: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Search approximately, ranking only this many candidates. It pays for many queries in a large store, "
            "which keeps the index that this builds. It needs FAISS on a CPU, or cuML on a GPU.",
        ),
    ] = None,
    labels: options.Labels = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    json: options.Json = False,
    output: Annotated[
        Path | None,
        options.file_option("Write CSV here, or JSON if the name ends in .json.", "--output", "-o"),
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find each query's nearest images in a store."""
    if bool(queries) == all_stored:
        raise typer.BadParameter("Give either query images or --all.")
    if all_stored and (masks or object):
        raise typer.BadParameter("--masks and --object are for query images, not for --all.")
    options.check_exclusive(labels=labels, label_pattern=label_pattern)
    options.check_exclusive(csv=csv or None, json=json or None)
    from ..collection import ClusterIndex, connected, describe_queries
    from ..curation.neighbors import search_stored, search_vectors
    from ..inputs import Inputs
    from ..labels import store_labels
    from ..store import open_store
    from .neighbor_output import PLOTTED_NEIGHBORS, PLOTTED_QUERIES, NeighborOutput

    opened = open_store(store)
    inputs = None
    if queries:
        earlier = options.earlier_results(output, plot)
        inputs = Inputs(options.expand_stdin(queries), masks, "find" if object else "skip", earlier)

    # No result may replace an input. Only a figure could be taken for a query image, so only then are those listed.
    input_paths = [masks, labels, *(inputs.paths if inputs else ())]
    if inputs and plot and plot.exists():
        input_paths += [entry.file.path for entry in inputs.entries()]
    for file in output, plot:
        options.check_output(file, overwrite, *input_paths)

    has_given_labels = labels is not None or label_pattern is not None
    class_labels = store_labels(
        opened, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )
    # Labels that come from a single folder say nothing, so they are not shown.
    is_one_folder = not has_given_labels and len(set(class_labels)) == 1
    formatter = NeighborOutput(opened, None if is_one_folder else class_labels)
    search_options = {
        "alpha": alpha,
        "matching": matching,
        "invariance": invariance,
        "weights": parse_weights(weights),
        "rerank": rerank_depth or rerank,
        "shortlist": shortlist,
    }

    object_mode = object or opened.settings["object"]
    entries = None
    skips = []
    with connected(scheduler, device) as client:
        local_device = device if client is None else "cpu"
        index = (
            ClusterIndex(opened, client, device=device)
            if client
            else opened.index(device=device, n_jobs=jobs)
        )
        if inputs is None:
            lists = _with_progress(search_stored(opened, index, k, **search_options), len(opened))
        else:
            described = describe_queries(opened, inputs, object, device=local_device, n_jobs=jobs)
            entries = described.entries
            skips = [(inputs.name_of(entry), cause) for entry, cause in described.skipped]
            if not entries:
                fail_with_skip(skips)
            query_names = list(map(inputs.name_of, entries))
            warn_about_objects(described.flags, query_names.__getitem__, object_mode)
            lists = search_vectors(
                index, query_names, described.vectors, described.ids, k, exclude_self, **search_options
            )
        # The lists are found while they are written. Only the first few are held, for the figure.
        plotted = list(itertools.islice(lists, PLOTTED_QUERIES))
        every_list = itertools.chain(plotted, lists)
        is_json_file = output is not None and output.suffix.lower() == ".json"
        if json or (is_json_file and not csv):
            write_json(formatter.json_data(every_list, has_given_labels), output, overwrite)
        elif csv or all_stored or output is not None:
            write_csv(formatter.csv_rows(every_list), output, overwrite)
        else:
            formatter.print_tables(every_list, with_poses=invariance != "none")
    if plot is not None:
        if len(entries or opened) > PLOTTED_QUERIES or k > PLOTTED_NEIGHBORS:
            print_message(
                f"The figure shows at most {PLOTTED_QUERIES} queries and {PLOTTED_NEIGHBORS} neighbors."
            )
        save_figure(formatter.figure(plotted, entries, object_mode), plot, overwrite)
    end_with_skips(skips)


def _with_progress(lists: Iterable[Any], total: int) -> Iterator[Any]:
    """Yield the neighbor lists, while a progress bar shows how many of the total are done."""
    with progress_bar("Searching") as show:
        for done, neighbor_list in enumerate(lists):
            show(done, total)
            yield neighbor_list
