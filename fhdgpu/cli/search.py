"""The command `fhdgpu search`, which lists the stored images that are nearest to queries or to each other."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

from . import options
from .groups import with_option_groups
from .method_options import Comparison
from .output import PlottedOutput
from .progress import progress_bar
from .terminal import end_with_unlabelled, print_message, save_figure, warn_about_objects


@with_option_groups
def search(
    store: options.StorePath,
    queries: Annotated[list[str] | None, options.images_argument("QUERY")] = None,
    *,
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
    comparison: Comparison,
    shortlist: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Search approximately, ranking only this many candidates. It pays for many queries in a large store, "
            "which keeps the index that this builds. It needs FAISS on a CPU, or cuML on a GPU.",
        ),
    ] = None,
    labels: options.Labels,
    output: PlottedOutput,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find each query's nearest images in a store.

    The queries of an imported store are its own images, or vectors in .npy files.
    """
    if bool(queries) == all_stored:
        raise typer.BadParameter("Give either query images or --all.")
    if all_stored and (masks or object):
        raise typer.BadParameter("--masks and --object are for query images, not for --all.")
    from ..collection import ClusterIndex, connected, describe_queries, mention_outdated_rows
    from ..curation.neighbors import NeighborSearch, as_table
    from ..labels import store_labels
    from ..store import open_store
    from .neighbor_output import PLOTTED_NEIGHBORS, PLOTTED_QUERIES, draw_lists, json_data, print_lists

    opened = open_store(store)
    inputs = options.query_inputs(opened, queries, masks, object, *output.files) if queries else None
    # No result may replace an input. Only a figure could be taken for a query image, so only then are those listed.
    input_paths = [masks, labels.labels, *(inputs.paths if inputs else ())]
    if inputs and output.plot and output.plot.exists():
        input_paths += [entry.file.path for entry in inputs.entries()]
    output.check(*input_paths)

    has_given_labels = labels != options.Labels()
    class_labels = store_labels(opened, **vars(labels))
    # Labels that come from a single folder say nothing, so they are not shown.
    shows_labels = has_given_labels or len(set(class_labels)) > 1
    if not shows_labels:
        class_labels = [None] * len(opened)
    search_options = opened.index().comparison(**comparison.arguments(), shortlist=shortlist)

    object_mode = object or opened.settings["object"]
    entries = None
    skips = []
    with connected(scheduler, device) as client:
        index = (
            ClusterIndex(opened, client, device=device)
            if client
            else opened.index(device=device, n_jobs=jobs)
        )
        search = NeighborSearch(opened, index, class_labels, k, search_options)
        if inputs is None:
            mention_outdated_rows(opened)
            lists = _with_progress(search.of_stored(), len(opened))
        else:
            local_device = device if client is None else "cpu"
            described = describe_queries(opened, inputs, object, device=local_device, n_jobs=jobs)
            entries = described.entries
            skips = described.skipped
            warn_about_objects(described.flags, described.names.__getitem__, object_mode)
            lists = search.of_queries(described.names, described.vectors, described.ids, exclude_self)
        # The lists are found while they are written. Only the first few are held, for the figure.
        plotted = list(itertools.islice(lists, PLOTTED_QUERIES))
        lists = itertools.chain(plotted, lists)
        print_text = functools.partial(
            print_lists, lists, search_options["invariance"] != "none", shows_labels
        )
        output.write(as_table(lists), json_data(lists, has_given_labels), None if all_stored else print_text)
    if output.plot is not None:
        if len(entries or opened) > PLOTTED_QUERIES or k > PLOTTED_NEIGHBORS:
            print_message(
                f"The figure shows at most {PLOTTED_QUERIES} queries and {PLOTTED_NEIGHBORS} neighbors."
            )
        save_figure(draw_lists(search, plotted, entries, object_mode), output.plot, output.overwrite)
    end_with_unlabelled(opened.paths, class_labels if has_given_labels else [], skips)


def _with_progress(lists: Iterable[Any], total: int) -> Iterator[Any]:
    """Yield the neighbor lists, while a progress bar shows how many of the total are done."""
    with progress_bar("Searching") as show:
        for done, neighbor_list in enumerate(lists):
            show(done, total)
            yield neighbor_list
