"""Where the requests go, with what key, and whether the user lets them."""

import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..support.console import agrees, say
from ..support.errors import MemeError, counted

KEY_VARIABLE = "OPENAI_API_KEY"
_EXAMPLE = "such as http://localhost:11434/v1"
_OLLAMA_CLOUD = (":cloud", "-cloud")
"""A local Ollama passes the requests for such a model on to its maker's servers."""


@dataclass(frozen=True)
class Address:
    url: str
    host: str

    @classmethod
    def parse(cls, url: str) -> Address:
        """No message repeats `url`, which may hold a key."""
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            raise MemeError(f"--url is not an address, {_EXAMPLE}.") from None
        # Parsers disagree on the host of an address that has a backslash or a control character.
        if parts.scheme not in ("http", "https") or not host or "\\" in url or " " in url or not url.isprintable():
            raise MemeError(f"--url must be an address that starts with http:// or https://, {_EXAMPLE}.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise MemeError(f"--url must have no password and no `?` or `#` part. Put any key in {KEY_VARIABLE}.")
        return cls(url, host)

    @property
    def is_this_machine(self) -> bool:
        try:
            number = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost"
        return number.is_loopback or number.is_unspecified


def read_key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # The HTTP library's own error would print it.
        raise MemeError(f"{KEY_VARIABLE} holds a line break or another character that no key has. Set it again.")
    return key


def check_consent(address: Address, model: str, memes: int, yes: bool) -> None:
    """Says where memes would go if that is another machine, and stops unless the user agrees."""
    is_passed_on = model.lower().endswith(_OLLAMA_CLOUD)
    if address.is_this_machine and not is_passed_on:
        return
    host = "ollama.com, by way of the local server" if address.is_this_machine else address.host
    key = f", and the key in {KEY_VARIABLE}" if read_key() else ""
    is_plain = address.url.lower().startswith("http:") and not address.is_this_machine
    notice = f"This sends {counted(memes, 'meme')}, with pictures and text{key}, to {host}."
    say(notice + (" The connection is not encrypted." if is_plain else ""))
    if not (yes or agrees("Send them?")):
        raise MemeError("Nothing was sent. To send them without being asked, add --yes.")
