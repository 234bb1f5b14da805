"""The stock recipes, installed as `cellsift_recipes`."""

from pathlib import Path

from cellsift import hookimpl


@hookimpl
def cellsift_recipes() -> list[Path]:
    """`auto` comes first, which makes it the demo's recipe."""
    paths = Path(__file__).parent.glob("*.yaml")
    return sorted(paths, key=lambda path: (path.stem != "auto", path.stem))
