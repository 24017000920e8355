"""The downloader of public models, against a server of the test's own."""

import functools
import hashlib
import http.server
import re
import subprocess
import sys
import threading

import pytest

from oracle import data

CONTENT = bytes(range(256)) * 5000


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path.endswith("moved"):
            self.send_response(302)
            self.send_header("Location", "/abc/whole")
            self.end_headers()
        elif self.path.endswith("cut_off"):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:1000])
        else:
            super().do_GET()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site/abc").mkdir(parents=True)
    (tmp_path / "site/abc/whole").write_bytes(CONTENT)
    (tmp_path / "site/abc/changed").write_bytes(CONTENT[::-1])
    handler = functools.partial(Handler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(server, tmp_path):
    def run(*names):
        site = f"http://127.0.0.1:{server.server_port}/{{commit}}"
        digest = hashlib.sha256(CONTENT).hexdigest()
        lines = [data.MANIFEST.read_text().splitlines()[0]]
        lines += [f"models/{name}\tMIT\t{site}/{name}\tabc\t{digest}" for name in names]
        (tmp_path / "manifest").write_text("\r\n".join(lines))
        command = [sys.executable, data.ROOT / "bench/download.py", "--folder", tmp_path / "data"]
        command += ["--manifest", tmp_path / "manifest"]
        return subprocess.run(command, capture_output=True, text=True, env={"no_proxy": "*"})

    return run


def test_only_missing_files_are_downloaded(download, server, tmp_path):
    assert download("whole").returncode == 0
    assert download("whole", "moved").returncode == 0
    assert server.requests == ["/abc/whole", "/abc/moved", "/abc/whole"]
    assert [path.read_bytes() for path in (tmp_path / "data/models").iterdir()] == [CONTENT] * 2


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "404"), ("changed", "SHA-256"), ("cut_off", "SHA-256")]
)
def test_a_failure_is_named_leaves_nothing_and_spares_the_others(download, tmp_path, name, cause):
    result = download(name, "whole")
    assert result.returncode == 1
    assert re.search(f"cannot get models/{name} from .*{cause}", result.stderr)
    assert [path.name for path in (tmp_path / "data/models").iterdir()] == ["whole"]


def test_every_file_is_pinned_and_has_a_licence():
    for file in data.public_files():
        assert re.fullmatch("[0-9a-f]{40} [0-9a-f]{64}", f"{file.commit} {file.sha256}"), file.name
        assert file.commit in file.url
        assert file.licence


@pytest.mark.shared_data
def test_the_manifest_describes_the_data_that_the_tests_use():
    listed = {data.FOLDER / file.name: file.sha256 for file in data.public_files()}
    for path in [*data.MODELS, *data.FIELD_MODELS, *data.PHOTOGRAPHS, data.SPEECH]:
        assert hashlib.sha256(path.read_bytes()).hexdigest() == listed[path]
