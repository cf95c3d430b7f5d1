"""What the page can ask of the server."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..pages.cards import GROUP_KINDS, PAGE_SIZE, Legend
from ..pages.html import render
from ..pages.pictures import shrunk
from ..support.errors import MemeError
from ..support.images import UnreadableImageError, read_image_bytes
from .background import BackgroundWork
from .labelling_session import Answering, LabellingSession, SettingUp, Showing, TabRequest
from .selection import PageQuery, Selection


class Nothing(BaseModel):
    pass


class CardRequest(BaseModel):
    key: str


class PictureRequest(CardRequest):
    """A picture is named by its meme and never by a path, so no other file can be asked for."""

    field: int
    size: Literal["small", "large"]


class Routes:
    def __init__(self, background: BackgroundWork, session: LabellingSession) -> None:
        self.background = background
        self.session = session

    def application(self) -> Starlette:
        reading = {
            "/": (self.home, Nothing),
            "/status": (self.status, Nothing),
            "/legend": (self.legend, Nothing),
            "/select": (self.select, PageQuery),
            "/table": (self.table, PageQuery),
            "/card": (self.card, CardRequest),
            "/picture": (self.picture, PictureRequest),
        }
        labelling = {
            "/label/setup": (self.session.set_up, SettingUp),
            "/label/show": (self.session.show, Showing),
            "/label/answer": (self.session.answer, Answering),
            "/label/undo": (self.session.undo, TabRequest),
        }
        routes = [Route(path, _endpoint(*parts), methods=["GET"]) for path, parts in reading.items()]
        routes += [Route(path, _endpoint(*parts), methods=["POST"]) for path, parts in labelling.items()]
        return Starlette(routes=routes)

    def home(self, _: Nothing) -> Response:
        snapshot = self.background.snapshot
        payload = {"pageSize": PAGE_SIZE, "columns": [column.to_json() for column in snapshot.columns.values()]}
        model = self.background.model
        caveat = f"{model.warning} {snapshot.data.task.caveat}".strip() if model else ""
        values = {"title": snapshot.data.path.name, "caveat": caveat, "kinds": GROUP_KINDS, "payload": payload}
        return HTMLResponse(render("app.html", Path(__file__).parent / "templates", **values))

    def status(self, _: Nothing) -> dict[str, Any]:
        return self.background.status() | self.session.status()

    def legend(self, _: Nothing) -> dict[str, Any]:
        answers = self.background.snapshot.answers
        return asdict(answers.legend if answers else Legend())

    def select(self, view: PageQuery) -> dict[str, Any]:
        return Selection(self.background.snapshot, view, self.session.labels_of).page()

    def table(self, view: PageQuery) -> Response:
        return Response(
            Selection(self.background.snapshot, view, self.session.labels_of).table(), media_type="text/csv"
        )

    def card(self, asked: CardRequest) -> dict[str, Any]:
        snapshot = self.background.snapshot
        return snapshot.card_json(snapshot.row(asked.key))

    def picture(self, asked: PictureRequest) -> Response:
        snapshot = self.background.snapshot
        refs = dict(enumerate(snapshot.data.items[snapshot.row(asked.key)].images.values()))
        ref = refs.get(asked.field)
        try:
            if ref is None:
                raise UnreadableImageError("the meme has no such image")
            content, kind = (_thumbnail if asked.size == "small" else _whole)(ref.source)
        except UnreadableImageError:
            return Response(status_code=204)
        return Response(content, media_type=f"image/{kind}", headers={"Cache-Control": "private, max-age=3600"})


@functools.lru_cache(maxsize=1000)
def _thumbnail(source: str | bytes) -> tuple[bytes, str]:
    return shrunk(source, 448, "JPEG", quality=80), "jpeg"


def _whole(source: str | bytes) -> tuple[bytes, str]:
    content = read_image_bytes(source)
    if content.startswith((b"GIF87a", b"GIF89a")):
        return content, "gif"  # It may move.
    return shrunk(content, 4096, "JPEG", quality=92), "jpeg"


def _endpoint(handler: Callable[[Any], Any], form: type[BaseModel]) -> Callable[[Request], Awaitable[Response]]:
    """Checks what was sent against `form`, and runs `handler` where it holds up no other request."""

    async def endpoint(request: Request) -> Response:
        try:
            if request.method == "POST":
                asked = form.model_validate_json(await request.body())
            else:
                asked = form.model_validate(
                    {key: value for key, value in request.query_params.items() if key != "token"}
                )
            result = await run_in_threadpool(handler, asked)
        except ValidationError as error:
            fault = error.errors()[0]
            return PlainTextResponse(f"{' '.join(map(str, fault['loc']))}: {fault['msg']}.", 400)
        except (MemeError, OSError) as error:
            return PlainTextResponse(str(error), 400)
        return result if isinstance(result, Response) else JSONResponse(result)

    return endpoint
