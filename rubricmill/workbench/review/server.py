"""The review page's routes. It listens on loopback, and answers only pages of its own."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import orjson
from aiohttp import web
from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from rubricmill.core.errors import InputError, RubricmillError
from rubricmill.workbench.review.catalogue import Search
from rubricmill.workbench.review.desk import Desk
from rubricmill.workbench.sheet.edits_file import Conflict

HOST = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
_ID = "{id:[0-9a-f]{20}}"
_OWN_NAMES = ("127.0.0.1", "localhost", "::1")
# Should any text ever slip into the page as markup, it can neither run nor fetch anything.
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
_LONGEST_CELL = 32_000

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Rubric(BaseModel):
    rows: list[dict[str, Annotated[str, Field(max_length=_LONGEST_CELL)]]] = Field(min_length=1)
    base: str = ""


@contextmanager
def reviewing(recipe_file: Path, port: int, *, preview: bool = False) -> Iterator[str]:
    """Serve the page from a thread, and yield its address. Port 0 is any that is free."""
    runner = web.AppRunner(_application(Desk(recipe_file, preview=preview)), access_log=None)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another with --port.") from None
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{listener.getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _application(desk: Desk) -> web.Application:
    routes = web.RouteTableDef()

    @routes.get("/")
    async def page(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(_PAGE / "review.html")

    @routes.get("/report")
    @routes.get("/preview/report")
    async def report(request: web.Request) -> web.StreamResponse:
        path = replace(desk.context.workspace, preview=request.path != "/report").report
        if not path.exists():
            raise web.HTTPNotFound(text="There is no report yet. A build writes one when it ends.")
        # The report brings its own policy, and has no business with this server.
        return web.FileResponse(path, headers={"Content-Security-Policy": "sandbox allow-scripts"})

    @routes.get("/api/summary")
    async def summary(request: web.Request) -> web.StreamResponse:
        return await _answer(desk.summary)

    @routes.get("/api/records")
    async def records(request: web.Request) -> web.StreamResponse:
        start = TypeAdapter(NonNegativeInt).validate_python(request.query.get("start", 0))
        return await _answer(desk.records, Search.model_validate(dict(request.query)), start)

    @routes.get(f"/api/prompts/{_ID}")
    async def prompt(request: web.Request) -> web.StreamResponse:
        return await _answer(desk.prompt, request.match_info["id"])

    @routes.get(f"/api/prompts/{_ID}/story")
    async def story(request: web.Request) -> web.StreamResponse:
        return await _answer(desk.story, request.match_info["id"])

    @routes.post(f"/api/prompts/{_ID}/try")
    async def tried(request: web.Request) -> web.StreamResponse:
        rubric = _Rubric.model_validate_json(await request.read())
        return await _answer(desk.tried, request.match_info["id"], rubric.rows)

    @routes.post(f"/api/prompts/{_ID}/save")
    async def save(request: web.Request) -> web.StreamResponse:
        rubric = _Rubric.model_validate_json(await request.read())
        return await _answer(desk.save, request.match_info["id"], rubric.rows, rubric.base)

    routes.static("/page", _PAGE)
    routes.static("/report-page", _PAGE.parents[1] / "report" / "page")
    application = web.Application(middlewares=[_guarded, _explained])
    application.add_routes(routes)
    return application


async def _answer(ask: Callable[..., object], *arguments: object) -> web.Response:
    answer = await asyncio.to_thread(ask, *arguments)
    return web.Response(body=orjson.dumps(answer), content_type="application/json")


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Any site that is open on this machine can send to loopback, also under a host name of its own.
    if request.url.host not in _OWN_NAMES:
        raise web.HTTPForbidden(text=f"Open this page as {HOST} or localhost.")
    own = f"http://{request.host}"
    is_write = request.method not in ("GET", "HEAD")
    if is_write and (request.headers.get("Origin", own) != own or request.content_type != "application/json"):
        raise web.HTTPForbidden(text="Only the review page itself may save edits.")
    response = await handler(request)
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
    return response


@web.middleware
async def _explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Conflict as error:
        raise web.HTTPConflict(text=str(error)) from None
    except ValueError as error:
        raise web.HTTPUnprocessableEntity(text=str(error)) from None
    except (RubricmillError, OSError) as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
