"""Fetching files from Hugging Face, and saying why that failed."""

import os
import ssl
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

from homsearch.runtime.cache import CACHE_VARIABLE, cache_folder, is_writable
from homsearch.runtime.errors import ModelError, first_line
from homsearch.runtime.first_use import announce


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: Exception, cache: Path) -> str:
    """The cause and its remedy. The hub wraps most failures in one error that blames the connection."""
    from huggingface_hub import errors

    for inner in _chain(error):
        kind = type(inner).__name__  # The HTTP client's errors, which are not ours to import.
        if isinstance(inner, errors.OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE forbids it; unset that"
        if isinstance(inner, errors.HfHubHTTPError):
            status = inner.response.status_code
            passing = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
            remedy = "try again later" if passing else "check HF_ENDPOINT, HF_TOKEN and any proxy"
            return f"the server answered {status} {inner.response.reason_phrase}; {remedy}"
        if isinstance(inner, errors.FileMetadataError):
            return "the answer did not come from Hugging Face; check HF_ENDPOINT and any proxy"
        if isinstance(inner, ssl.SSLCertVerificationError):
            return "the server's certificate is not trusted; name your network's own in SSL_CERT_FILE"
        if "Proxy" in kind:
            return f"the proxy failed ({first_line(inner)}); check HTTPS_PROXY"
        if "Timeout" in kind:
            return "the server did not answer in time; try again"
    root = [*_chain(error)][-1]
    if any(type(inner).__name__ == "ConnectError" for inner in _chain(error)):
        return f"there is no connection ({first_line(root)}); connect to the network once"
    if isinstance(root, OSError) and root.errno and not isinstance(root, ConnectionError | ssl.SSLError):
        return f"{cache} cannot take it ({root.strerror}); choose another folder with HF_HUB_CACHE"
    return f"{first_line(root)}; try again"


def _caches(usual: Path) -> Iterator[Path]:
    """The hub's own cache, then ours for machines where that one is read-only."""
    yield usual
    if ours := cache_folder("trunks"):
        yield ours


def fetch(repository: str, revision: str, names: Sequence[str]) -> Path:
    """The folder that holds the files `names`. They are downloaded unless a cache has them."""
    from huggingface_hub import constants

    usual = Path(constants.HF_HUB_CACHE)
    for cache in _caches(usual):
        # The hub's documented layout. Its own function for this takes a third of a second to import.
        folder = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision
        if all(os.path.isfile(folder / name) for name in names):
            return folder
    from huggingface_hub import hf_hub_download

    failure = f"cannot download {repository} from Hugging Face"
    writable = next(filter(is_writable, _caches(usual)), None)
    if writable is None:
        raise ModelError(f"{failure}: no cache folder can be written; name one in {CACHE_VARIABLE}")
    if writable != usual:
        os.environ.setdefault("HF_XET_CACHE", str(writable / "xet"))  # The hub's downloader has a cache too.
    announce("download", f"downloading {repository}")
    try:
        for name in names:
            # The checkpoints are public, and a token in a home that cannot be read would be an error.
            token = None if writable == usual else os.environ.get("HF_TOKEN", False)
            path = hf_hub_download(repository, name, revision=revision, cache_dir=writable, token=token)
    except Exception as error:  # The hub passes on its HTTP client's many error types.
        raise ModelError(f"{failure}: {_cause(error, writable)}") from None
    return Path(path).parent
