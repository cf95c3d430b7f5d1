"""A Hugging Face hub on this machine, which the real client library talks to."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from meme.support.checkpoints.layouts import file_names

_API = re.compile(r"/api/models/(?P<name>[^/]+/[^/]+)(/(?P<kind>revision|tree)/(?P<revision>[^/]+))?")
_FILE = re.compile(r"/(?P<name>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)")


class LocalHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}
        """By repository, then by commit, each file's bytes. The last commit is `main`."""
        self.refusals = []
        """(status, headers) for the next requests about a model. The library makes others of its own."""
        self.withheld = set()
        self.downloaded = []

    def publish(self, name, folder, commit=None):
        files = {file: (folder / file).read_bytes() for file in file_names(folder)}
        commit = commit or hashlib.sha1(b"".join(files.values())).hexdigest()
        self.commits.setdefault(name, {})[commit] = files
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        asked = _API.fullmatch(path) or _FILE.fullmatch(path)
        if asked and hub.refusals:
            return self._answer(*hub.refusals.pop(0))
        if not asked or asked["name"] not in hub.commits:
            return self._answer(404, {"X-Error-Code": "RepoNotFound"})
        commits = hub.commits[asked["name"]]
        commit = list(commits)[-1] if asked["revision"] in (None, "main") else asked["revision"]
        if commit not in commits:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if asked.re is _FILE:
            return self._file(commit, commits[commit], asked["file"])
        if asked["kind"] == "tree":
            files = commits[commit].items()
            answer = [{"type": "file", "path": name, "size": len(body), "oid": _etag(body)} for name, body in files]
        else:
            answer = {"id": asked["name"], "sha": commit}
        return self._answer(200, {}, json.dumps(answer).encode())

    do_HEAD = do_GET

    def _file(self, commit, files, name):
        if name in self.server.withheld:
            return self._answer(403, {})
        if self.command == "GET":
            self.server.downloaded.append(name)
        return self._answer(200, {"X-Repo-Commit": commit, "ETag": _etag(files[name])}, files[name])

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _etag(content):
    return hashlib.sha1(content).hexdigest()
