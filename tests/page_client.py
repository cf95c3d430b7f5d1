"""A browser's requests to `meme open`, without a browser."""

import http.client
import json
from urllib.parse import urlencode, urlsplit


class Client:
    """Asks a page's server what the browser would."""

    def __init__(self, address, coder="Ada"):
        self.address, self.coder = urlsplit(address), coder

    def request(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.address.netloc)
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
        response = connection.getresponse()
        return response.status, response.read()

    def get(self, path, **settings):
        return self.request(f"/{path}?{self.address.query}&{urlencode(settings)}")

    def ask(self, path, **settings):
        status, content = self.get(path, **settings)
        assert status == 200, content
        return json.loads(content)

    def tell(self, action, tab="a", **details):
        status, content = self.post(action, tab, **details)
        assert status == 200, content
        return json.loads(content)

    def post(self, action, tab="a", **details):
        body = {"tab": f"{tab} of {id(self)}", "coder": self.coder, **details}
        return self.request(f"/label/{action}?{self.address.query}", body)

    def set_up(self, classes=("red", "blue"), multi_label=False, **details):
        return self.tell("setup", setup={"classes": classes, "multi_label": multi_label}, **details)

    def answer(self, state, labels, tab="a"):
        return self.tell("answer", tab, key=state["card"]["key"], labels=labels, before=state["before"])
