"""What the subcommands need beyond the public names, imported on use so that `--help` is instant."""

from typing import TYPE_CHECKING

from cellsift.core.lazy import lazy_import

if TYPE_CHECKING:
    from importlib import metadata

    import networkx

    from cellsift.app import server
    from cellsift.cli import inspection, output, progress, showing
    from cellsift.commands import new_plugin
    from cellsift.engine import cache as caching
    from cellsift.io import sources
    from cellsift.recipes import schema, yaml_text
    from cellsift.stages import reference, registry
else:
    metadata = lazy_import("importlib.metadata")
    networkx = lazy_import("networkx")
    server = lazy_import("cellsift.app.server")
    inspection = lazy_import("cellsift.cli.inspection")
    output = lazy_import("cellsift.cli.output")
    progress = lazy_import("cellsift.cli.progress")
    showing = lazy_import("cellsift.cli.showing")
    new_plugin = lazy_import("cellsift.commands.new_plugin")
    caching = lazy_import("cellsift.engine.cache")
    sources = lazy_import("cellsift.io.sources")
    schema = lazy_import("cellsift.recipes.schema")
    yaml_text = lazy_import("cellsift.recipes.yaml_text")
    reference = lazy_import("cellsift.stages.reference")
    registry = lazy_import("cellsift.stages.registry")

__all__ = [
    "caching",
    "inspection",
    "metadata",
    "networkx",
    "new_plugin",
    "output",
    "progress",
    "reference",
    "registry",
    "schema",
    "server",
    "showing",
    "sources",
    "yaml_text",
]
