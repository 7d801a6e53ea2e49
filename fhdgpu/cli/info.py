"""`fhdgpu info`."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from . import options
from .terminal import describe_sources, print_json, print_table, quantity


def info(
    store: Annotated[
        Path | None, typer.Argument(metavar="[STORE]", help="Describe this store instead.")
    ] = None,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="List the store's skipped files and why.")
    ] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check every byte of the store.")] = False,
    json: options.Json = False,
) -> None:
    """Show versions and devices, or a store's contents."""
    if store is None and (skipped or verify):
        raise typer.BadParameter("--skipped and --verify need a store.")
    facts = _installation() if store is None else _contents(store, verify)
    if json:
        print_json(facts["skipped"] if skipped else facts)
    elif skipped:
        print_table(facts["skipped"].items())
    else:
        if store is not None:
            facts["objects"] = describe_sources(facts["objects"])
            facts["skipped"] = quantity(len(facts["skipped"]), "file")
            facts["parts"] = ", ".join(facts["parts"]) or None
            facts |= facts.pop("settings")
        print_table(
            (name.replace("_", " "), "none" if value is None else value) for name, value in facts.items()
        )


def _installation() -> dict[str, Any]:
    from ..backends import describe_device, describe_gpus

    facts = {"fhdgpu": __version__, "python": platform.python_version()}
    facts |= {
        name: metadata.version(name) for name in ("numpy", "numba", "pillow", "pyarrow", "scikit-learn")
    }
    optional = ("cupy", "cuml", "distributed", "dask-cuda")
    facts |= {
        found.name: found.version
        for found in metadata.distributions()
        if (found.name or "").startswith(optional)
    }
    return facts | {"cpu": describe_device("cpu"), "gpu": "; ".join(describe_gpus())}


def _contents(path: Path, verify: bool) -> dict[str, Any]:
    from ..store import open_store

    store = open_store(path, verify_all=verify)
    return {
        "images": len(store),
        "objects": store.sources,
        "skipped": store.skipped,
        "root": store.root,
        "masks": store.masks_root,
        "columns": store.metric.width,
        "parts": list(store.metric.parts),
        "shards": len(store.manifest.shards),
        "megabytes": round(sum(shard.size for shard in store.manifest.shards) / 1e6, 1),
        "format_version": store.manifest.format_version,
        "revision": store.manifest.revision,
        "settings": store.settings,
    }
