"""Fetching a file over HTTP, going on from where an earlier try stopped."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import httpx2

from homsearch.runtime.errors import HomsearchError, first_line

TRIES = 3
TIMEOUT = 60  # Seconds without any data.


class DownloadError(HomsearchError, RuntimeError):
    """A database could not be downloaded, or arrived damaged."""


def _try(client: httpx2.Client, url: str, path: Path, progress: Callable[[int, int], None]) -> None:
    mark = path.with_name(f"{path.name}.version")  # The server's name for the version that `path` is part of.
    done = path.stat().st_size if path.is_file() and mark.is_file() else 0
    version = mark.read_text() if done else ""
    # If the file has changed since, the server ignores the range and sends all of the new one.
    resume = {"Range": f"bytes={done}-", "If-Range": version} if version else {}
    with client.stream("GET", url, headers={"Accept-Encoding": "identity", **resume}) as response:
        if resume and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left.
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            done = 0
            path.write_bytes(b"")
            tag = response.headers.get("ETag", "")
            mark.write_text(tag if tag.startswith('"') else response.headers.get("Last-Modified", ""))
        total = done + int(response.headers.get("Content-Length", 0))
        with path.open("ab") as file:
            for block in response.iter_raw():
                done += file.write(block)
                if done <= total:
                    progress(done, total)


def download(url: str, path: Path, progress: Callable[[int, int], None]) -> None:
    """Make `path` a whole copy of `url`.

    Raises:
        DownloadError: If the server cannot be reached, refuses, or keeps breaking off.
    """
    with httpx2.Client(follow_redirects=True, timeout=TIMEOUT) as client:
        for _ in range(TRIES):
            try:
                return _try(client, url, path, progress)
            except httpx2.HTTPStatusError as error:
                cause = f"{error.response.status_code} {error.response.reason_phrase}"
                break
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                cause = first_line(error)
    raise DownloadError(
        f"cannot download {url}: {cause}; run this again to resume, or give the files with --from"
    )
