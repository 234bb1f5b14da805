"""Reading what is packed into a page, and driving one in Chromium."""

import base64
import json
import threading
import zlib
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import Image

from cellsift.app.folders import Folders
from cellsift.app.guard import Guard
from cellsift.app.server import application, listening
from cellsift.app.workspace import Workspace

SCRIPT = "<script>alert(1)</script>"
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def page_data(page):
    return json.loads(page.partition('id="data">')[2].partition("</script>")[0])


def inflated(packed):
    return zlib.decompress(base64.b64decode(packed))


def page_text(page):
    """The page's data, with its tables and figures unpacked."""

    def unpacked(part):
        return part | {key: inflated(part[key]).decode() for key in part.keys() & {"rows", "svg"}}

    data = json.loads(json.dumps(page_data(page)), object_hook=unpacked)
    return json.dumps(data, ensure_ascii=False).replace('\\"', '"')


def codes_of(packed):
    planes = np.frombuffer(inflated(packed["bytes"]), np.uint8).reshape(packed["width"], -1)
    return 256 ** np.arange(packed["width"]) @ planes


def numbers_of(packed):
    codes = codes_of(packed["codes"])
    return np.where(codes, packed["low"] + (codes - 1) * packed["step"], np.nan)


class Client:
    """Asks what the page would, without a socket."""

    def __init__(self, folder, run=None, data=None):
        self.workspace, self.guard = Workspace(Folders([folder], data or ()), run, data), Guard()
        self.http = application(self.workspace, self.guard).test_client()
        self.query = {"token": self.guard.token, "run": str(run or "")}

    def ask(self, route, body=None, status=200, **query):
        method = "GET" if body is None else "POST"
        answer = self.http.open(route, method=method, json=body, query_string=self.query | query)
        assert answer.status_code == status, answer.text
        return answer.json

    def change(self, path, status=200, **body):
        revision = self.ask("/run/overview")["editing"]["revision"]
        return self.ask(f"/run/{path}", {"revision": revision, **body}, status)


@contextmanager
def serving(folder, run=None):
    """The address of a server of its own, on a free port of this machine."""
    workspace, guard = Workspace(Folders([folder]), run), Guard()
    server = listening(workspace, guard, 0)
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}/?token={guard.token}"
    finally:
        workspace.close()
        server.trigger.pull_trigger(server.close)
        server.task_dispatcher.shutdown()


@contextmanager
def visiting(browser, address):
    """The page, which must give no error or dialog, and ask nothing of any other address."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(60_000)
    own = address.partition("?")[0], "blob:", "data:"

    def note(message):
        if message.type == "error" and "status of 4" not in message.text:  # a refusal is no fault
            faults.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
    page.goto(address)
    try:
        yield page
    finally:
        page.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def saved(page, label):
    """The name and the bytes of the file that a button saves."""
    with page.expect_download() as download:
        button(page, label).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def map_pixels(page, title):
    """Each pixel's colour as 0xrrggbb, or -1, once the map is coloured by `title`."""
    canvas = page.locator(f'canvas[aria-label^="{title},"]')
    encoded = canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    pixels = np.asarray(Image.open(BytesIO(base64.b64decode(encoded))), int)
    return np.where(pixels[..., 3], pixels[..., :3] @ [65536, 256, 1], -1)


def map_colours(page, title):
    return {f"#{colour:06x}" for colour in np.unique(map_pixels(page, title)) if colour >= 0}
