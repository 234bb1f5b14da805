"""A run in a process of its own, so that it can be cancelled at once and gives its memory back."""

import multiprocessing
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cellsift.commands.run import run
from cellsift.core.errors import InputError, StepError
from cellsift.engine.records import StepRecord
from cellsift.page.packing import Json
from cellsift.stages.hooks import hookimpl


class Job:
    def __init__(self, arguments: dict[str, Any], command: str) -> None:
        """`arguments` are those of `cellsift.run`."""
        self.progress: Json = {
            "state": "running",
            "output": arguments["output"],
            "command": command,
        }
        self.progress |= {"steps": [], "now": "Reading the input"}
        processes = multiprocessing.get_context("spawn")  # forking a server's threads is not safe
        news, sender = processes.Pipe(duplex=False)
        self._process = processes.Process(target=_work, args=(arguments, sender))
        self._process.start()
        sender.close()
        self._cancelled = False
        self._follower = threading.Thread(target=self._follow, args=[news], daemon=True)
        self._follower.start()

    @property
    def is_running(self) -> bool:
        return bool(self.progress["state"] == "running")

    def cancel(self) -> None:
        """The folder writer leaves no half-written run, and the same run resumes from its cache."""
        self._cancelled = True
        self._process.terminate()
        self._follower.join()

    def _follow(self, news: Any) -> None:
        with news, suppress(EOFError):
            while True:
                self.progress = self.progress | news.recv()
        self._process.join()
        if self.is_running:
            error = f"The run ended with status {self._process.exitcode}. It may have run out of memory."
            ending = (
                {"state": "cancelled"} if self._cancelled else {"state": "failed", "error": error}
            )
            self.progress = self.progress | ending


def _work(arguments: dict[str, Any], sender: Any) -> None:
    try:
        run(**arguments, observers=[_Reporter(sender.send)])
    except (InputError, StepError, OSError) as error:
        if isinstance(error, StepError):
            traceback.print_exception(error.__cause__)
        sender.send({"state": "failed", "error": str(error)})
    except Exception as error:
        traceback.print_exception(error)
        sender.send({"state": "failed", "error": f"{type(error).__name__}: {error}"})
    except KeyboardInterrupt:  # Ctrl+C reaches the server too, which stops
        sender.send({"state": "cancelled"})
    else:
        sender.send({"state": "finished"})


class _Reporter:
    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send = send
        self._steps: list[Json] = []
        self._queued = self._done = 0

    @hookimpl
    def cellsift_step_started(self, step: str, stage: str) -> None:
        self._send({"now": f"{step}: {stage}"})

    @hookimpl
    def cellsift_step_finished(self, record: StepRecord) -> None:
        shown = ("step", "stage", "seconds", "cached")
        self._steps.append({name: getattr(record, name) for name in shown})
        self._send({"steps": self._steps})

    @hookimpl
    def cellsift_node_started(self) -> None:
        self._queued += 1

    @hookimpl
    def cellsift_node_finished(self) -> None:
        self._done += 1
        self._send({"now": f"{self._done} of {self._queued} nodes so far"})

    @hookimpl
    def cellsift_run_finished(self) -> None:
        self._send({"now": "Writing the run folder"})
