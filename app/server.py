"""A web server that answers only this machine's user."""

import secrets
import socket
import threading

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..support.errors import MemeError

_LOOPBACK = "127.0.0.1"
_OWN_NAMES = (_LOOPBACK, "localhost")
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """Serves `app` from a thread of its own, from now until `stop`."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._token = secrets.token_urlsafe(24)
        listener = _listen(port)
        self.address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={self._token}"
        # The access log would hold the token.
        settings = uvicorn.Config(
            self._guarded,
            interface="asgi3",
            access_log=False,
            log_config=None,
            lifespan="off",
            ws="none",
            proxy_headers=False,
        )
        self._uvicorn = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        # On Windows, Ctrl+C cannot end a wait that has no time limit.
        while self._thread.is_alive():
            self._thread.join(0.5)

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self.wait()

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refusal = self._refusal(Request(scope))
        answer = PlainTextResponse(refusal, 403) if refusal else self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        # Any port will do, since an SSH tunnel may have another.
        if host.partition(":")[0] not in _OWN_NAMES:
            return f"This page answers only at {' and '.join(_OWN_NAMES)}."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "This page does not answer other sites."
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
            return "Open the whole address that `meme open` printed. Its token is new at each start."
        return None


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise MemeError(f"--port is {port}; it must be from 1 to 65535.")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise MemeError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port, or none.") from error
    # Connections inherit this. Without it, each small reply waits 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
