"""A server on this machine that speaks OpenAI's chat protocol, which the real client library talks to."""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

MODEL = "seer"
TRIAL_TOKENS = 64


@dataclass
class Asked:
    body: dict
    headers: dict
    words: dict
    pictures: list

    @property
    def is_trial(self):
        return TRIAL_TOKENS in (self.body.get("max_tokens"), self.body.get("max_completion_tokens"))

    @property
    def is_red(self):
        red, green, blue = self.pictures[0].resize((1, 1)).getpixel((0, 0))
        return red > 2 * max(green, blue)


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, **headers):
    return Response(status, {"error": {"message": message, "code": code}}, headers)


def says(answer, **choice):
    """A choice whose content is the JSON of `answer`, with a transcription and a description."""
    content = json.dumps({"transcription": "some words", "description": "A flat colour in some noise."} | answer)
    return {"message": {"content": content}, "finish_reason": "stop"} | choice


def by_colour(asked):
    return says({"label": "harmful" if asked.pictures and asked.is_red else "harmless"})


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = by_colour
        """For a meme: gives a choice, a text or a `Response`."""
        self.gate = lambda asked: None
        """For every request, trials too: may give a `Response`."""
        self.model, self.picture_tokens, self.counts_tokens = MODEL, 100, True
        self.requests = []

    @property
    def memes(self):
        return [asked for asked in self.requests if not asked.is_trial]

    def command(self, data, *more):
        """`meme ask`'s arguments. Those in `more` replace the usual ones."""
        usual = {"--url": self.url, "--model": MODEL, "--out": "answers.csv"}
        kept = [word for option, value in usual.items() if option not in more for word in (option, value)]
        return ["ask", str(data), *kept, "--overwrite", *map(str, more)]

    def respond(self, asked):
        self.requests.append(asked)
        found = self.gate(asked) or ("{" if asked.is_trial else self.answer(asked))
        if isinstance(found, Response):
            return found
        choice = {"message": {"content": found}, "finish_reason": "stop"} if isinstance(found, str) else found
        read = 200 + len(asked.words.get("text", "").split()) + self.picture_tokens * len(asked.pictures)
        usage = {"prompt_tokens": read, "completion_tokens": 20} if self.counts_tokens else None
        return Response(200, {"model": self.model, "choices": [choice], "usage": usage})

    def handle_error(self, *_):
        """A client that timed out has hung up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        listing = Response(200, {"object": "list", "data": [{"id": self.server.model}]})
        self._send(listing if self.path == "/v1/models" else Response(404, "page not found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(Response(404, "page not found"))
        *images, words, _ = body["messages"][-1]["content"]
        contents = (base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in images)
        pictures = [Image.open(io.BytesIO(content)) for content in contents]
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(self.server.respond(Asked(body, headers, json.loads(words["text"]), pictures)))

    def _send(self, response):
        """A list is a body that is sent in pieces, each after a call."""
        pieces = response.body if isinstance(response.body, list) else [lambda: json.dumps(response.body).encode()]
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for content in (piece() for piece in pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        with suppress(OSError):
            server.shutdown()
