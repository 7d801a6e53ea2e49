"""`fhdgpu info`."""

import platform
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from .groups import with_option_groups
from .output import Output
from .terminal import describe_sources, print_table, quantity

_REQUIRED_PACKAGES = ("numpy", "numba", "pillow", "pyarrow", "scikit-learn")
# These are prefixes because some names end in a CUDA version, as cupy-cuda13x does.
_OPTIONAL_PACKAGE_PREFIXES = ("cupy", "cuml", "distributed", "dask-cuda")


@with_option_groups
def info(
    store: Annotated[
        Path | None, typer.Argument(metavar="STORE", help="Describe this store instead of the installation.")
    ] = None,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="List the store's skipped files, each with the cause.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check every byte of the store against its checksums.")
    ] = False,
    *,
    output: Output,
) -> None:
    """Show versions and devices, or a store's contents."""
    if store is None and (skipped or verify):
        raise typer.BadParameter("--skipped and --verify need a store.")
    from ..outputs import ResultTable

    output.check()
    data = _installation_facts() if store is None else _store_facts(store, verify)
    if skipped:
        data = data["skipped"]
        table = ResultTable({"path": Path, "cause": str}, data.items())
    else:
        facts = data if store is None else _flatten_store_facts(data)
        rows = [(name.replace("_", " "), "none" if value is None else value) for name, value in facts.items()]
        table = ResultTable({"name": str, "value": str}, rows)
    output.write(table, data, lambda: print_table(table.rows))


def _installation_facts() -> dict[str, Any]:
    """Return the versions of fhdgpu and of the libraries that matter in a bug report, and the devices."""
    from importlib import metadata

    from ..runtime import describe_device, describe_gpus

    facts = {"fhdgpu": __version__, "python": platform.python_version()}
    for name in _REQUIRED_PACKAGES:
        facts[name] = metadata.version(name)
    for package in metadata.distributions():
        name = package.name or ""  # Each access reads a file.
        if name.startswith(_OPTIONAL_PACKAGE_PREFIXES):
            facts[name] = package.version
    return facts | {"cpu": describe_device("cpu"), "gpu": "; ".join(describe_gpus())}


def _flatten_store_facts(facts: dict[str, Any]) -> dict[str, Any]:
    """Return a store's facts with one line's worth for each name, and each setting as a fact of its own."""
    flat: dict[str, Any] = facts | {
        "objects": describe_sources(facts["objects"]),
        "skipped": quantity(len(facts["skipped"]), "file"),
        "parts": ", ".join(facts["parts"]) or None,
    }
    settings = flat.pop("settings")
    return flat | settings


def _store_facts(path: Path, verify: bool) -> dict[str, Any]:
    """Return a store's size, origin and settings, as `--json` prints them."""
    from ..store import open_store

    store = open_store(path, verify_all=verify)
    return {
        "images": len(store),
        "objects": store.sources,
        "skipped": store.skipped,
        "outdated_rows": len(store._outdated_ids),
        "root": store.root,
        "masks": store.masks_root,
        "columns": store.metric.width,
        "parts": list(store.metric.parts),
        "is_tuned": store.tuning is not None,
        "shards": len(store.manifest.shards),
        "megabytes": round(sum(shard.size for shard in store.manifest.shards) / 1e6, 1),
        "format_version": store.manifest.format_version,
        "revision": store.manifest.revision,
        "settings": store.settings,
    }
