"""JSON in and out."""

from typing import Any, Self

from flask import Response, request
from pydantic import BaseModel, ConfigDict

from cellsift.page.packing import as_json


class Asked(BaseModel):
    """The body of a request."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def now(cls) -> Self:
        return cls.model_validate(request.get_json())


def reply(value: Any) -> Response:
    return Response(as_json(value), mimetype="application/json")
