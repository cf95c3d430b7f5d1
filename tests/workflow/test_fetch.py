"""Downloads go to a server of the test's own. The address guard sees only a mocked resolver."""

import csv
import io
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from samples import write_table

from meme.tasks import DataOptions
from meme.workflow import fetch
from meme.workflow.fetch import Downloader, FetchError, fetch_images


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        kind, _, rest = self.path[1:].partition("?")
        if kind == "busy":
            status, refusals, *wait = rest.split(",")
            kind = "image"
            if self.server.asked.count(self.path) <= int(refusals):
                self.send_response(int(status))
                self.send_header("Retry-After", "".join(wait))
                return self.end_headers()
        redirects = {"moved": "/image", "loop": "/loop", "to": rest}
        self.send_response(302 if kind in redirects else 404 if kind == "gone" else 200)
        self.send_header("Location", redirects.get(kind, ""))
        self.end_headers()
        image = io.BytesIO()
        if kind == "shade":  # As BMP, all have one size.
            kind = "image"
            Image.new("L", (20, 20), int(rest)).save(image, "BMP")
        else:
            Image.new("RGB", (20, 20), "red").save(image, "PNG")
        with suppress(OSError):
            for _ in range(40 * (kind == "drip")):
                self.wfile.write(b"x"), time.sleep(0.1)
            self.wfile.write({"image": image.getvalue(), "huge": bytes(200_000)}.get(kind, b"<html>"))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def claims_table(folder, urls):
    rows = [[f"../{n}", "c", url, "d", "", "Refute"] for n, url in enumerate(urls)]
    write_table(folder / "val.csv", [["Id", "claim", "claim_image", "document", "document_image", "Category"], *rows])
    return folder


def test_it_fetches_lists_failures_and_resumes(meme, server, tmp_path):
    paths = ["image?a=é b", "moved", "gone", "page", "huge", "loop", "drip", "to?file:///none"]
    data = claims_table(tmp_path / "data", [f"{server.url}/{path}" for path in paths])
    assert "meme fetch-images" in meme.fails("featurize", data) and not server.asked
    result = fetch_images(data, timeout=1, max_megabytes=0.1, allow_private_addresses=True)
    causes = ["HTTP 404", "not an image", "larger than", "redirects", "timed out", "not an http"]
    assert [cause in failure["cause"] for cause, failure in zip(causes, result["failures"], strict=True)] == [True] * 6
    assert len(list(data.glob("images-val/claim/*.jpg"))) == result["fetched"] == 2
    server.asked.clear()
    assert "6 failed" in meme.fails("fetch-images", data, "--allow-private-addresses", "--timeout", 0.5)
    assert "/moved" not in server.asked and "HTTP 404" in (data / "fetch-failures.csv").read_text()
    assert meme("featurize", data, "--encoder", "resnet50", "--allow-missing-images")["masked_images"] == 6


def test_a_busy_server_is_asked_again_after_the_wait_that_it_names(server):
    class Waits(list):
        def wait(self, seconds):
            self.append(round(max(seconds, 0)))

    def get(path):
        waits, before = Waits(), len(server.asked)
        try:
            outcome = Downloader(5, 1000, True, waits).get(f"{server.url}/{path}")[1:4].decode()
        except FetchError as error:
            outcome = str(error)
        return outcome, waits[1:], len(server.asked) - before

    assert get("busy?429,2,7") == ("PNG", [7, 7], 3)
    assert get("busy?503,9") == ("HTTP 503, after 4 tries", [1, 2, 4], 4)
    assert get("busy?429,1,86400") == ("HTTP 429, Retry-After 86400", [], 1)
    assert get("gone") == ("HTTP 404", [], 1)


def test_urls_in_a_table_of_ones_own_are_fetched(meme, server, tmp_path):
    urls = [f"{server.url}/image?1", f"{server.url}/busy?503,1,0"]
    write_table(table := tmp_path / "data" / "posts.csv", [["text", "photo_url"], *[["a", url] for url in urls]])
    assert "meme fetch-images" in meme.fails("featurize", table.parent)
    assert meme("fetch-images", table.parent, "--allow-private-addresses")["fetched"] == 2
    assert meme("featurize", table.parent, "--encoder", "resnet50")["masked_images"] == 0


def test_of_several_urls_in_a_cell_the_first_is_fetched(server, tmp_path):
    first, second = f"{server.url}/image?w_3,h_2", f"{server.url}/gone"
    cells = [f"{first}{number}{joint}{second}" for number, joint in enumerate([",", " | ", "\n"])]
    write_table(tmp_path / "posts.csv", [["text", "media"], *(["a", cell] for cell in [*cells, [first, second]])])
    result = fetch_images(tmp_path, allow_private_addresses=True, options=DataOptions(image_column="media"))
    assert (result["fetched"], result["failures"]) == (4, [])
    assert sorted(server.asked) == [f"/image?w_3,h_2{end}" for end in ("", 0, 1, 2)]


def test_a_picture_that_many_urls_return_is_named_each_time(meme, server, tmp_path):
    own = [f"{server.url}/shade?{level}" for level in (10, 20, 30, 40, 50, 60)]
    removed = [f"{server.url}/moved?{number}" for number in range(5)]
    write_table(tmp_path / "data" / "posts.csv", [["text", "image"], *(["a", url] for url in own + own[:1] * 6)])
    assert meme("fetch-images", "data", "--allow-private-addresses")["repeated"] == []
    assert not (tmp_path / "data" / "fetch-repeats.csv").exists()
    write_table(tmp_path / "data" / "posts.csv", [["text", "image"], *(["a", url] for url in own + removed)])
    (picture,) = meme("fetch-images", "data", "--allow-private-addresses")["repeated"]
    assert picture["urls"] == 5 and Image.open(picture["path"]).getpixel((0, 0)) == (255, 0, 0)
    again = meme.run("fetch-images", "data")
    assert again.status == 0 and f"5 different URLs returned the same picture: {picture['path']}" in again.out
    with (tmp_path / "data" / "fetch-repeats.csv").open() as listing:
        assert [row["url"] for row in csv.DictReader(listing)] == removed


def test_by_default_a_local_server_is_not_asked(server, tmp_path):
    (failure,) = fetch_images(claims_table(tmp_path, [f"{server.url}/image"]))["failures"]
    assert "not a public address" in failure["cause"] and not server.asked


def resolving(monkeypatch, table):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, **_: [(0, 0, 0, "", (a, port)) for a in table[host]])


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.0.0.1",
        "192.168.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1%1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_the_guard_refuses_a_name_with_any_private_address(monkeypatch, address):
    resolving(monkeypatch, {"images.example": ["8.8.8.8", address]})
    monkeypatch.setattr(socket, "create_connection", lambda *_: pytest.fail("it connected"))
    with pytest.raises(FetchError, match="not a public address"):
        Downloader(1, 1000).get("https://images.example/a.jpg")


def test_a_redirect_is_checked_too_and_the_checked_address_is_the_one_used(monkeypatch, server):
    resolving(monkeypatch, {"open.example": ["8.8.8.8"], "inner.example": ["10.0.0.1"]})
    wanted = []

    def connect_to_the_test_server(address, timeout):
        wanted.append(address)
        (connection := socket.socket()).connect(server.server_address)
        return connection

    monkeypatch.setattr(fetch.socket, "create_connection", connect_to_the_test_server)
    with pytest.raises(FetchError, match=r"inner\.example is not a public address"):
        Downloader(5, 1000).get("http://open.example/to?http://inner.example/image")
    assert wanted == [("8.8.8.8", 80)]
