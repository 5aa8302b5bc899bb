"""Joins the routes and the frontend's files to TensorBoard."""

import threading
from collections.abc import Callable, Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Any

from tensorboard.plugins.base_plugin import FrontendMetadata, TBPlugin
from werkzeug.wrappers import Request, Response

from tb_structview._plugin.catalog import Catalog
from tb_structview._plugin.roots import roots_of
from tb_structview._plugin.routes import Routes
from tb_structview._plugin.tasks import Reply
from tb_structview._plugin.worker import Worker
from tb_structview._sources.provider import GRAPH_PLUGINS

STATIC_FOLDER = Path(__file__).resolve().parent.parent / "_static"
# Not from `mimetypes`, which on Windows can call a script text/plain.
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".txt": "text/plain"}
# TensorBoard's whole page waits for `is_active`.
_ACTIVE_SECONDS = 0.25
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
_DOWNLOAD_HEADERS = {
    "Content-Disposition": 'attachment; filename="structure.html"',
    "Content-Security-Policy": "default-src 'none'",
}


class StructurePlugin(TBPlugin):  # type: ignore[misc]
    plugin_name = "structview"

    def __init__(self, context: Any) -> None:
        self._catalog = Catalog(roots_of(context))
        self._worker = Worker()
        self._routes = Routes(self._catalog, self._worker)
        threading.Thread(
            target=self._routes.warm_up, name="structview-warm-up", daemon=True
        ).start()

    def frontend_metadata(self) -> Any:
        return FrontendMetadata(es_module_path="/index.js", tab_name="Structure")

    def data_plugin_names(self) -> tuple[str, ...]:
        return GRAPH_PLUGINS

    def is_active(self) -> bool:
        """Asked only when TensorBoard itself sees no graph, as in a folder of graph files."""
        return self._catalog.wait_for_anything(_ACTIVE_SECONDS)

    def get_plugin_apps(self) -> dict[str, Callable[..., Iterable[bytes]]]:
        return {"/*": Request.application(self._respond)}

    def close(self) -> None:
        """Ends the worker process now. Otherwise it ends when this one does."""
        self._worker.close()

    def _respond(self, request: Request) -> Response:
        path = request.path.partition(f"/plugin/{self.plugin_name}/")[2]
        if request.method == "POST" and path == "v1/opened":
            return _response(request, self._open_file(request))
        if request.method == "DELETE" and path.startswith("v1/opened/"):
            return _response(request, self._routes.close_file(path.removeprefix("v1/opened/")))
        if request.method not in ("GET", "HEAD"):
            reply = Reply.of_error("Only GET is allowed.", HTTPStatus.METHOD_NOT_ALLOWED)
            return _response(request, reply, headers={"Allow": "GET, HEAD"})
        if not path.startswith("v1/"):
            return _static_response(request, path)
        key = path.removeprefix("v1/")
        reply = self._routes.reply(key, request.args)
        if key == "export" and reply.status == HTTPStatus.OK:
            return _response(request, reply, "text/html", _DOWNLOAD_HEADERS)
        return _response(request, reply)

    def _open_file(self, request: Request) -> Reply:
        # A page of another site cannot send this type without asking first, and is then refused.
        if request.mimetype != "application/octet-stream":
            message = "A file must be sent as application/octet-stream."
            return Reply.of_error(message, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if request.content_length is None:
            return Reply.of_error("A file must be sent with its size.", HTTPStatus.LENGTH_REQUIRED)
        name = request.args.get("name", "")
        return self._routes.open_file(name, request.content_length, request.stream)


def _static_response(request: Request, name: str) -> Response:
    files = {file.name: file for file in STATIC_FOLDER.glob("*") if file.suffix in _STATIC_TYPES}
    if name not in files:
        message = "There is no such file." if files else "The frontend has not been built."
        return _response(request, Reply.of_error(message, HTTPStatus.NOT_FOUND))
    file = files[name]
    response = _response(
        request, Reply(HTTPStatus.OK, file.read_bytes()), _STATIC_TYPES[file.suffix]
    )
    response.add_etag()
    return response.make_conditional(request)


def _response(
    request: Request,
    reply: Reply,
    mimetype: str = "application/json",
    headers: dict[str, str] | None = None,
) -> Response:
    gzipped = reply.gzipped and request.accept_encodings["gzip"] > 0
    encoding = {"Content-Encoding": "gzip"} if gzipped else {}
    return Response(
        reply.body if gzipped else reply.plain_body(),
        reply.status,
        {**_HEADERS, **encoding, **(headers or {})},
        mimetype=mimetype,
    )
