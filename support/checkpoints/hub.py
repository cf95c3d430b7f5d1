"""Snapshots from the Hugging Face hub.

Other libraries share the hub's cache and fetch only the files that they need. So a snapshot is complete only if it
has every wanted file in the hub's own list for its commit, which `huggingface_hub` keeps beside it.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..console import format_bytes, say, say_once
from ..retries import seconds_before_retry
from .layouts import EVERY_FILE, SETTING_SUFFIXES, WEIGHT_SUFFIXES, file_names, is_in_reach
from .published import published

_TIMEOUT_SECONDS = 8
_LONGEST_TIMEOUT_SECONDS = 86_400
"""The hub's client waits in epoll, which overflows past 24 days. People set more than that to mean "for ever"."""
_LONGEST_WAIT_SECONDS = 310
"""The hub counts requests in windows of five minutes."""


def commit_of(location: Path) -> str | None:
    """The commit of a snapshot in the hub's cache; None for any other file or folder."""
    in_hub_cache = location.parent.name == "snapshots" and location.parent.parent.name.startswith("models--")
    return location.name if in_hub_cache else None


def snapshots(repository: str) -> list[Path]:
    """Every commit of which this machine has some files."""
    return sorted(_folder(repository).glob("snapshots/*"))


def usual_snapshot(repository: str) -> Path | None:
    """A default checkpoint's fixed commit, or another's last fetched of `main`. It may be partial."""
    return _snapshot(repository, published(repository).commit)


def complete_snapshot(repository: str, commit: str | None, weights: bool) -> Path | None:
    """Never touches the network."""
    snapshot = _snapshot(repository, commit) if commit else usual_snapshot(repository)
    if snapshot is None or _missing_files(repository, snapshot, weights) != []:
        return None
    return snapshot


def download(repository: str, commit: str | None, weights: bool) -> Path:
    """Fetches the files that the snapshot lacks, so an interrupted download goes on from its last whole file."""
    from huggingface_hub import HfApi, RepoFile, constants, snapshot_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT_SECONDS)
    api = HfApi()
    revision = commit or published(repository).commit
    commit = _patiently(lambda: api.model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS)).sha
    entries = _patiently(lambda: list(api.list_repo_tree(repository, revision=commit, recursive=True)))
    sizes = {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}
    wanted = _wanted_files(sizes, weights)
    if weights and not _has_weights(wanted):
        raise FileNotFoundError("the repository holds no PyTorch weights")
    snapshot = _snapshot(repository, commit)
    present = file_names(snapshot) if snapshot else []
    if absent := [name for name in wanted if name not in present]:
        say(f"Downloading {repository} ({format_bytes(sum(sizes[name] for name in absent))}).")
    folder = _patiently(lambda: snapshot_download(repository, revision=revision, allow_patterns=wanted))
    return Path(str(folder))


def unchecked_snapshot(repository: str, commit: str | None, weights: bool) -> Path | None:
    """For a machine that cannot reach the hub: a copy that is not known to lack anything, with a note that says so."""
    commit = commit or published(repository).commit
    for snapshot in (_snapshot(repository, commit), _snapshot(repository, None)):
        if snapshot is None or _missing_files(repository, snapshot, weights):
            continue
        if weights and not _has_weights(file_names(snapshot)):
            continue
        if commit in (None, snapshot.name):
            say_once(f"Using this machine's copy of {repository}. The hub could not confirm that it is complete.")
        else:
            say_once(f"Using this machine's {repository} at commit {snapshot.name[:8]}: {commit} cannot be fetched.")
        return snapshot
    return None


def _folder(repository: str) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"


def _snapshot(repository: str, commit: str | None) -> Path | None:
    folder = _folder(repository)
    if commit is None:
        main = folder / "refs" / "main"
        if not main.is_file():
            return None
        commit = main.read_text().strip()
    snapshot = folder / "snapshots" / commit
    return snapshot if commit.isalnum() and snapshot.is_dir() else None


def _missing_files(repository: str, snapshot: Path, weights: bool) -> list[str] | None:
    """None if the hub's list of files is not on this machine."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        listed = [file.path for file in get_cached_repo_tree(repository, revision=snapshot.name)]
    except CachedRepoTreeNotFoundError:
        return None
    present = file_names(snapshot)
    return [name for name in _wanted_files(listed, weights) if name not in present]


def _wanted_files(names: Iterable[str], weights: bool) -> list[str]:
    """All the settings, and the weights in one format."""
    suffixes = (*SETTING_SUFFIXES, ".jinja", *(WEIGHT_SUFFIXES if weights else ()))
    return EVERY_FILE.files_read(name for name in names if is_in_reach(name) and name.endswith(suffixes))


def _has_weights(names: Iterable[str]) -> bool:
    return any(name.endswith(WEIGHT_SUFFIXES) for name in names)


def _patiently[Result](request: Callable[[], Result]) -> Result:
    """Asks again while the hub is busy. The library does so itself for a file's content, but not for its lists."""
    from huggingface_hub.errors import HfHubHTTPError

    tries = 0
    while True:
        tries += 1
        try:
            return request()
        except Exception as error:
            refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
            if not isinstance(refusal, HfHubHTTPError):
                raise
            status = refusal.response.status_code
            named_wait = _named_wait(status, refusal.response.headers)
            seconds = seconds_before_retry(status, named_wait, tries, _LONGEST_WAIT_SECONDS)
            if seconds is None:
                raise refusal from None
            say(f"The hub is busy (HTTP {status}). Trying again in {seconds:.0f} s.")
            time.sleep(seconds)


def _named_wait(status: int, headers: Mapping[str, str]) -> str | None:
    """In the form of `Retry-After`. `RateLimit` names a wait only once the window's requests are used up."""
    from huggingface_hub.utils import parse_ratelimit_headers

    limit = parse_ratelimit_headers(headers)
    if status == 429 and limit and limit.remaining == 0:
        return str(limit.reset_in_seconds + 1)  # Its seconds are rounded.
    return headers.get("Retry-After")
