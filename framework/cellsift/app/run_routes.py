"""What the page may ask about a run. Each request names the run's folder in `run`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from flask import Blueprint, Response, abort, request
from pydantic import Base64Bytes

from cellsift.app.comparing import Conditions, compared
from cellsift.app.open_run import OpenRun
from cellsift.app.replies import Asked, reply
from cellsift.app.words import Action
from cellsift.app.workspace import Workspace
from cellsift.commands.cut.cut import cut
from cellsift.core.errors import InputError
from cellsift.recipes.load import load_clustering

_IN_A, _IN_B = 1, 2


class _Sides(Asked):
    sides: Base64Bytes
    """A byte for each cell, in the page's order, with a bit for each side."""
    conditions: Conditions | None = None


class _OfADraft(Asked):
    revision: str


class _Genes(_OfADraft):
    genes: list[int]


class _Edit(_OfADraft):
    action: Action
    groups: list[int]
    name: str = ""


class _Save(_OfADraft):
    output: str


class _Cut(_Save):
    level: str | None = None
    clusters: int | None = None


def run_routes(workspace: Workspace) -> Blueprint:
    routes = Blueprint("run", __name__)

    def opened() -> OpenRun:
        return workspace.opened(request.args["run"])

    @contextmanager
    def as_shown(asked: _OfADraft) -> Iterator[OpenRun]:
        run = opened()
        with run.draft.lock:
            run.draft.check_revision(asked.revision)
            yield run

    @routes.get("/overview")
    def overview() -> Response:
        return reply(opened().overview())

    @routes.get("/layout/<int:tier>")
    def layout(tier: int) -> Response:
        return reply(opened().layout(tier))

    @routes.get("/column/<int:number>")
    def column(number: int) -> Response:
        run = opened()
        return reply(run.columns[number].packed(run.matrix.order))

    @routes.get("/catalogue")
    def catalogue() -> Response:
        return reply(opened().catalogue)

    @routes.get("/matrix")
    def matrix() -> Response:
        opened().warm_up()
        return reply({})

    @routes.get("/gene/<int:position>")
    def gene(position: int) -> Response:
        return reply(opened().matrix.gene(position))

    @routes.post("/sums")
    def sums() -> Response:
        with as_shown(asked := _Genes.now()) as run:
            return reply(run.draft.shown().sums.packed(asked.genes))

    @routes.post("/compare")
    def compare() -> Response:
        run, asked = opened(), _Sides.now()
        if len(asked.sides) != len(run.matrix.order):
            abort(409, "The run has changed. Reload the page.")
        sides = np.zeros(len(run.result.cells), np.uint8)
        sides[run.matrix.order] = np.frombuffer(asked.sides, np.uint8)
        a, b = sides & _IN_A > 0, sides & _IN_B > 0
        return reply(compared(run.result, run.matrix.values().cells, a, b, asked.conditions))

    @routes.post("/edit")
    def edit() -> Response:
        with as_shown(asked := _Edit.now()) as run:
            run.draft.add(asked.action, asked.groups, asked.name)
            return reply(run.overview())

    @routes.post("/undo")
    def undo() -> Response:
        with as_shown(_OfADraft.now()) as run:
            run.draft.undo()
            return reply(run.overview())

    @routes.post("/save")
    def save() -> Response:
        with as_shown(asked := _Save.now()) as run:
            output = workspace.folders.checked_output(asked.output)
            run.draft.save(run.folder, output)
            return reply({"run": output})

    @routes.post("/cut")
    def save_cut() -> Response:
        with as_shown(asked := _Cut.now()) as run:
            if run.draft.edits:
                raise InputError("save or undo the edits first.")
            output = workspace.folders.checked_output(asked.output)
            workspace.folders.check_recipe(load_clustering(run.result.recipe))
            data = run.matrix.values().cells
            wanted = asked.model_dump(include={"level", "clusters"})
            cut(run.folder, **wanted, data=data, output=output, report=True)
            return reply({"run": output})

    return routes
