"""What the page may ask in order to start a run."""

import shlex

import numpy as np
from flask import Blueprint, Response, request

from cellsift.app.folders import Folders, unused_name
from cellsift.app.form import declarations, filled_form, recipe_choices
from cellsift.app.listing import listing
from cellsift.app.replies import Asked, reply
from cellsift.app.workspace import Workspace
from cellsift.commands.inspection import column_facts, inspected, sample_sizes, some
from cellsift.core.cells import Cells
from cellsift.io.scale import InputScale
from cellsift.page.packing import Json
from cellsift.recipes.load import load_clustering
from cellsift.recipes.recipe import Recipe
from cellsift.stages.registry import registry

_SAMPLES_SHOWN = 24


class _Inputs(Asked):
    inputs: list[str]
    metadata: str | None = None
    sample_key: str | None = None
    scale: InputScale | None = None
    layer: str | None = None

    def of_reading(self, folders: Folders) -> Json:
        """The arguments that `inspected` and `run` share."""
        metadata = self.metadata and folders.checked(self.metadata)
        return self.model_dump(include={"sample_key", "scale", "layer"}) | {"metadata": metadata}


class _Run(_Inputs):
    recipe: str
    settings: dict[str, str]
    batch_key: str | None = None
    seed: int = 0
    output: str

    def checked_recipe(self, folders: Folders) -> Recipe:
        recipe = load_clustering(registry().recipe(self.recipe), self.settings)
        folders.check_recipe(recipe)
        return recipe

    def command(self, folders: Folders) -> str:
        def shown(path: str) -> str:
            return str(folders.absolute(path))

        options = {
            "--metadata": self.metadata and shown(self.metadata),
            "--batch-key": self.batch_key,
            "--sample-key": self.sample_key,
            "--scale": self.scale,
            "--layer": self.layer,
            "--seed": self.seed and str(self.seed),
        }
        words = ["cellsift", "run", self.recipe, *map(shown, self.inputs)]
        for option, value in options.items():
            if value:
                words += [f"{option}={value}"] if value.startswith("-") else [option, value]
        for key, value in self.settings.items():
            words += ["--set", f"{key}={value}"]
        return shlex.join([*words, "-o", shown(self.output.strip())])


def start_routes(workspace: Workspace) -> Blueprint:
    routes, folders = Blueprint("start", __name__), workspace.folders

    @routes.get("/choices")
    def choices() -> Response:
        output = unused_name(folders.roots[0], "cellsift-run")
        places = {"roots": folders.roots, "output": output}
        return reply(declarations() | places | {"recipes": list(recipe_choices())})

    @routes.get("/folder")
    def folder() -> Response:
        return reply(listing(folders, folders.checked(request.args["path"]).resolve()))

    @routes.post("/inspect")
    def inspect() -> Response:
        asked = _Inputs.now()
        inputs = folders.checked_inputs(asked.inputs, {})
        return reply(_facts(inspected(inputs, **asked.of_reading(folders))))

    @routes.post("/plan")
    def plan() -> Response:
        asked = _Run.now()
        return reply(
            filled_form(asked.checked_recipe(folders)) | {"command": asked.command(folders)}
        )

    @routes.post("/run")
    def start() -> Response:
        asked = _Run.now()
        recipe = asked.checked_recipe(folders)
        arguments = asked.of_reading(folders) | {
            "data": folders.checked_inputs(asked.inputs, recipe.reader),
            "recipe": asked.recipe,
            "set": asked.settings,
            "batch_key": asked.batch_key,
            "rng": asked.seed,
            "output": folders.checked_output(asked.output),
        }
        workspace.start(arguments, asked.command(folders))
        return progress()

    @routes.get("/progress")
    def progress() -> Response:
        return reply(workspace.job and workspace.job.progress)

    @routes.post("/cancel")
    def cancel() -> Response:
        workspace.close()
        return progress()

    return routes


def _facts(cells: Cells) -> Json:
    counts, samples = cells.counts, sample_sizes(cells)
    return {
        "cells": counts.n_cells,
        "genes": counts.n_genes,
        "genesPerCell": np.median(counts.genes_per_cell) if counts.n_cells else 0,
        "description": cells.describe(),
        "species": counts.genes.species,
        "sampleKey": cells.sample_key,
        "sampleCount": len(samples),
        "samples": some(samples, _SAMPLES_SHOWN),
        "columns": [
            {"name": name, "count": len(values), "examples": some(values), "missing": missing}
            for name, values, missing in column_facts(cells)
        ],
        "decisions": cells.decisions,
        "notices": cells.notices,
    }
