"""Finding a trunk. Downloads go to a server that the tests start."""

import errno
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub as hub
import pytest
from huggingface_hub import constants

from homsearch import ModelError
from homsearch.models.esm import download
from homsearch.models.esm.checkpoints import TRUNKS, Mark, TrunkSource

REVISION = "0" * 40


class Hub(BaseHTTPRequestHandler):
    """Answers with the status that the repository is named after."""

    def do_HEAD(self):
        self.send_response(int(self.path.split("/")[2]))
        if self.path.startswith("/real/"):
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", '"1"')
        self.send_header("Content-Length", "2")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{served.server_port}"
        real = hub.hf_hub_download
        monkeypatch.setattr(
            hub, "hf_hub_download", lambda *a, **k: real(*a, **k | {"endpoint": endpoint, "token": False})
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(download, "cache_folder", lambda name: tmp_path / name)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # The hub waits between its tries.
        monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
        monkeypatch.delenv("HOMSEARCH_TRUNK", raising=False)
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("repository", "cause"),
    [
        ("real/403", "403 Forbidden"),
        ("real/503", "503 .* later"),
        ("portal/200", "did not come from Hugging"),
    ],
)
def test_a_failed_download_names_its_cause(server, repository, cause):
    with pytest.raises(ModelError, match=f"{cause}.*HOMSEARCH_TRUNK"):
        TrunkSource(repository, REVISION).folder()


def test_no_connection(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(ModelError, match="no connection"):
        TrunkSource("real/200", REVISION).folder()


def test_a_full_disk_is_not_blamed_on_the_network(tmp_path):
    assert "No space left" in download._cause(OSError(errno.ENOSPC, "No space left"), tmp_path)


def test_a_download_needs_no_writable_home(server, tmp_path):
    (tmp_path / "hub").touch()  # Not even root can make a folder there.
    folder = TrunkSource("real/200", REVISION).folder()
    assert folder.is_relative_to(tmp_path / "trunks") and (folder / "config.json").read_text() == "{}"


def test_a_named_trunk_stands_only_for_itself(tmp_path, monkeypatch):
    small, large = TRUNKS["8M"].folder(), TRUNKS["35M"].folder()
    (named := tmp_path / "trunk").symlink_to(small)
    monkeypatch.setenv("HOMSEARCH_TRUNK", str(named))
    assert (TRUNKS["8M"].folder(), TRUNKS["35M"].folder()) == (named, large)
    assert TRUNKS["8M"].folder(Mark(5, "of another training")) == small
    assert TrunkSource("/moved/away").folder(Mark(5, "3a908c33a0781fc0")) == named
