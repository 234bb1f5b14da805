"""The server: its routes, its answers to errors, and its life."""

import sys
import threading
import traceback
import webbrowser
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from flask import Flask
from pydantic import ValidationError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from cellsift.app.draft import OutdatedError
from cellsift.app.folders import Folders, OutsideError
from cellsift.app.guard import Guard, with_safe_headers
from cellsift.app.replies import reply
from cellsift.app.run_routes import run_routes
from cellsift.app.start_routes import start_routes
from cellsift.app.workspace import Workspace
from cellsift.core.errors import InputError, StepError
from cellsift.core.files import RECORD
from cellsift.page.document import document

_LOOPBACK = "127.0.0.1"
_THREADS = 8
_LARGEST_REQUEST = 64 << 20
_STATUSES: dict[type, int] = {OutsideError: 403, OutdatedError: 409}


def serve(
    run: Path | None,
    *,
    data: Sequence[Path] | None,
    folders: Sequence[Path],
    port: int,
    browser: bool,
) -> None:
    """Serve until interrupted."""
    if data and run is None:
        raise InputError(
            "--input goes with a RUN_DIR. For a new run, choose the input in the page."
        )
    if not 0 <= port <= 65535:
        raise InputError("the port must be from 0 to 65535.")
    named = [path for path in (run, *(data or ())) if path]
    workspace, guard = Workspace(Folders(folders, named), run, data), Guard()
    server = listening(workspace, guard, port)
    address = f"http://{_LOOPBACK}:{server.effective_port}/"
    with closing(server), closing(workspace):
        # The browser starts while the run is read, unless that is sure to fail.
        if browser and (run is None or (run / RECORD).exists()):
            ticketed = f"{address}?ticket={guard.ticket}"
            threading.Thread(target=webbrowser.open, args=[ticketed], daemon=True).start()
        if run:
            opened = workspace.opened(run.resolve())
            threading.Thread(target=opened.overview, daemon=True).start()
            if opened.matrix.lack:
                print(f"Notice: {opened.matrix.lack}", file=sys.stderr)
        print(f"cellsift is at {address}?token={guard.token}\nPress Ctrl+C to stop.", flush=True)
        server.run()


def listening(workspace: Workspace, guard: Guard, port: int) -> Any:
    app = application(workspace, guard)
    try:
        return create_server(
            app, host=_LOOPBACK, port=port, threads=_THREADS, max_request_body_size=_LARGEST_REQUEST
        )
    except OSError as error:
        raise InputError(f"port {port} cannot be used ({error.strerror}). Try another.") from error


def application(workspace: Workspace, guard: Guard) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.before_request(guard.check_request)
    app.after_request(with_safe_headers)
    app.register_error_handler(Exception, _explained)
    app.register_blueprint(run_routes(workspace), url_prefix="/run")
    app.register_blueprint(start_routes(workspace), url_prefix="/start")

    @app.get("/")
    def page() -> str:
        return document("app.js", "View", {"run": workspace.first_run}, served=True)

    return app


def _explained(error: Exception) -> Any:
    """The message that the command line would give."""
    if isinstance(error, HTTPException):
        return reply({"error": error.description}), error.code
    if isinstance(error, InputError | ValidationError | OSError):
        return reply({"error": str(error)}), _STATUSES.get(type(error), 400)
    traceback.print_exception(error)
    message = str(error) if isinstance(error, StepError) else f"{type(error).__name__}: {error}"
    return reply({"error": message}), 500
