"""`meme fetch-images`: downloading the images that a table gives as URLs."""

import http.client
import ipaddress
import os
import socket
import ssl
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from ..support.console import progress
from ..support.errors import check_at_least
from ..support.files import StrPath, file_key, write_atomically
from ..support.images import UnreadableImageError, decode_image
from ..support.retries import seconds_before_retry
from ..tables.table import ImageRef
from ..tables.writing import csv_text
from ..tasks import DataOptions, load_dataset

FAILURES = "fetch-failures.csv"
REPEATS = "fetch-repeats.csv"
MANY_SHARERS = 5
"""A picture that so many URLs or files hold may be a host's notice that the image was removed."""
_REDIRECTS = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_tls = cache(ssl.create_default_context)


class FetchError(Exception):
    pass


class StatusError(FetchError):
    def __init__(self, status: int, retry_after: str | None) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.retry_after = status, retry_after


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        # These forms carry an IPv4 address, which is where the request would end up.
        inner = (
            ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.ipv4_mapped or parsed.sixtofour
        )
        if inner:
            return is_public(str(inner))
        if parsed.is_site_local:
            return False
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


@dataclass(frozen=True)
class Downloader:
    seconds: float
    most_bytes: int
    allow_private: bool = False
    stopped: threading.Event = field(default_factory=threading.Event)
    """Ends all waits, so that Ctrl-C need not sit them out."""
    _quiet_until: dict[str | None, float] = field(default_factory=dict)
    """By host. A server that asks one download to wait means them all."""

    def get(self, url: str) -> bytes:
        """Asks a busy server again, a few times. Each try has the whole of `seconds`."""
        host, tries = urlsplit(url).hostname, 0
        resume = time.monotonic()
        while not self.stopped.wait(max(resume, self._quiet_until.get(host, resume)) - time.monotonic()):
            tries += 1
            try:
                return self._follow(url)
            except StatusError as error:
                pause = seconds_before_retry(error.status, error.retry_after, tries)
                if pause is None:
                    asked = f", Retry-After {error.retry_after}" if error.retry_after else ""
                    tried = f", after {tries} tries" if tries > 1 else ""
                    raise FetchError(f"{error}{asked}{tried}") from error
                resume = time.monotonic() + pause
                if error.retry_after:
                    self._quiet_until[host] = max(resume, self._quiet_until.get(host, resume))
        raise FetchError("interrupted")

    def _follow(self, url: str) -> bytes:
        deadline = time.monotonic() + self.seconds
        for _ in range(_REDIRECTS + 1):
            content, moved = self._request(url, deadline)
            if moved is None:
                return content
            url = urljoin(url, moved)
        raise FetchError(f"more than {_REDIRECTS} redirects")

    def _connect(self, host: str, port: int, deadline: float) -> socket.socket:
        """Connects to an address that was checked, so that a second look-up cannot answer differently."""
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if not self.allow_private and not all(map(is_public, addresses)):
            raise FetchError(f"{host} is not a public address")
        for address in addresses[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), max(deadline - time.monotonic(), 0.01) / 2)
        return socket.create_connection((addresses[-1], port), max(deadline - time.monotonic(), 0.01))

    def _request(self, url: str, deadline: float) -> tuple[bytes, str | None]:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise FetchError("not an http or https URL")
        secure = parts.scheme == "https"
        port = parts.port or (443 if secure else 80)
        target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/:=&?~+!$,;'@()*[]")
        with closing(http.client.HTTPConnection(parts.hostname, port)) as connection:
            connection.default_port = 443 if secure else 80
            connection.sock = self._connect(parts.hostname, port, deadline)
            # A socket's timeout restarts with every byte, so a server that drips is cut off from outside.
            with connection.sock.dup() as handle:
                watchdog = threading.Timer(deadline - time.monotonic(), _hang_up, [handle])
                watchdog.start()
                try:
                    if secure:
                        connection.sock = _tls().wrap_socket(connection.sock, server_hostname=parts.hostname)
                    connection.request("GET", target, headers={"User-Agent": "meme-fetch-images", "Accept": "image/*"})
                    with connection.getresponse() as response:
                        return self._read(response)
                finally:
                    watchdog.cancel()
                    if time.monotonic() >= deadline:
                        raise FetchError(f"timed out after {self.seconds:g} s")

    def _read(self, response: http.client.HTTPResponse) -> tuple[bytes, str | None]:
        if response.status in (301, 302, 303, 307, 308) and (moved := response.getheader("Location")):
            return b"", moved
        if response.status != 200:
            raise StatusError(response.status, response.getheader("Retry-After"))
        is_announced_larger = (response.length or 0) > self.most_bytes
        content = b"" if is_announced_larger else response.read(self.most_bytes + 1)
        if is_announced_larger or len(content) > self.most_bytes:
            raise FetchError(f"larger than the limit of {self.most_bytes:,} bytes")
        return content, None


def _hang_up(handle: socket.socket) -> None:
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)


def fetch_images(
    data: StrPath,
    *,
    workers: int = 16,
    timeout: float = 30,
    max_megabytes: float = 20,
    allow_private_addresses: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Saves each image where the other commands look for it. Images that are already there are skipped."""
    check_at_least(1, workers=workers)
    check_at_least(0.001, timeout=timeout, max_megabytes=max_megabytes)
    dataset = load_dataset(data, options)
    downloader = Downloader(timeout, int(max_megabytes * 10**6), allow_private_addresses)
    refs = [ref for item in dataset.items for ref in item.images.values() if ref and ref.url]
    wanted: dict[str, list[Path]] = {}
    for ref in refs:
        if not Path(ref.path).is_file():
            wanted.setdefault(ref.url, []).append(Path(ref.path))

    def fetch(url: str) -> str | None:
        try:
            decode_image(content := downloader.get(url), at_least=32)
        except (FetchError, UnreadableImageError, OSError, ValueError, http.client.HTTPException) as error:
            return str(error) or type(error).__name__
        for path in wanted[url]:
            write_atomically(path, content)
        return None

    failures, pool = [], ThreadPoolExecutor(workers)
    try:
        with progress("fetching", len(wanted), "image") as bar:
            for url, cause in zip(wanted, pool.map(fetch, wanted), strict=True):
                failures += [{"url": url, "path": str(path), "cause": cause} for path in wanted[url] if cause]
                bar.update()
    finally:
        downloader.stopped.set()
        pool.shutdown(cancel_futures=True)
    repeated = _repeated_pictures(refs)
    repeats = [
        {"url": url, "path": path, "cause": f"the same picture as {picture['path']}"}
        for picture in repeated
        for path, url in picture["copies"].items()
    ]
    folder = dataset.path if dataset.path.is_dir() else dataset.path.parent
    for listing, rows in ((folder / FAILURES, failures), (folder / REPEATS, repeats)):
        if rows or listing.exists():
            write_atomically(listing, csv_text([("url", "path", "cause"), *(row.values() for row in rows)]))
    needed = sum(map(len, wanted.values()))
    return {
        "fetched": needed - len(failures),
        "present": len(refs) - needed,
        "failures": failures,
        "list": str(folder / FAILURES),
        "repeated": [{"path": picture["path"], "urls": picture["urls"]} for picture in repeated],
        "repeats_list": str(folder / REPEATS),
    }


def _repeated_pictures(refs: Sequence[ImageRef]) -> list[dict[str, Any]]:
    """Those that many different URLs returned, now or in an earlier run, the commonest first."""
    url_of = {ref.path: ref.url for ref in refs if os.path.isfile(ref.path)}
    sizes = {path: os.path.getsize(path) for path in url_of}
    with_size = Counter(sizes.values())
    by_content: dict[bytes, dict[str, str]] = defaultdict(dict)
    for path, url in url_of.items():
        if with_size[sizes[path]] >= MANY_SHARERS:  # This spares reading most files.
            by_content[file_key(Path(path))][path] = url
    pictures: list[dict[str, Any]] = [
        {"path": next(iter(copies)), "urls": len(set(copies.values())), "copies": copies}
        for copies in by_content.values()
    ]
    return sorted((each for each in pictures if each["urls"] >= MANY_SHARERS), key=lambda each: -each["urls"])
