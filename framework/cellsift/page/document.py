"""One HTML file, with the style, the scripts and the data inside it."""

import base64
import hashlib
import html
import re
from functools import cache
from pathlib import Path

from cellsift.page.packing import Json, as_json

ASSETS = Path(__file__).with_name("assets")

_IMPORT = re.compile(r'from "cellsift/([^"]+)";')
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title} · cellsift</title>
<style>{style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="importmap">{modules}</script>
<script type="module">{start}</script>
</body>
</html>
"""


def document(script: str, title: str, data: Json, *, served: bool = False) -> str:
    """The page that starts with `script`. Unless it is `served`, it may make no request."""
    modules = _import_map(script)
    start = f'import "cellsift/{script}";'
    policy = [
        "default-src 'none'",
        f"script-src data: {_fingerprint(modules)} {_fingerprint(start)}",
        "style-src 'unsafe-inline'",
        "img-src data: blob:",
        "base-uri 'none'",
        "form-action 'none'",
        *(["connect-src 'self'"] if served else []),
    ]
    return _PAGE.format(
        policy="; ".join(policy),
        title=html.escape(title),
        style="".join(path.read_text("utf-8") for path in sorted(ASSETS.glob("style/*.css"))),
        data=as_json(data).replace("<", r"\u003c"),  # so that no text can end the element
        modules=modules,
        start=start,
    )


@cache
def _import_map(script: str) -> str:
    """Each module that `script` reaches, as a data address. So they need no bundler or server."""
    addresses: dict[str, str] = {}
    waiting = [script]
    while waiting:
        name = waiting.pop()
        if f"cellsift/{name}" not in addresses:
            source = (ASSETS / name).read_text("utf-8") + f"//# sourceURL={name}"
            encoded = base64.b64encode(source.encode()).decode()
            addresses[f"cellsift/{name}"] = f"data:text/javascript;charset=utf-8;base64,{encoded}"
            waiting += _IMPORT.findall(source)
    return as_json({"imports": addresses})


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
