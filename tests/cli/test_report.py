import itertools
import json
import os
import subprocess
from html.parser import HTMLParser

import pytest
from onnx import helper

NAME = '"><script>document.title="run"</script><img src=x> & </title>\'é'


class Document(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


@pytest.fixture(scope="module")
def files(cli, save_onnx, tmp_path_factory):
    nodes = [
        helper.make_node("MatMul", ["x", "x"], ["a"], NAME),
        helper.make_node("MatMul", ["a", "x"], ["b"], "second"),
        helper.make_node("Det", ["a"], ["c"], "determinant"),
        helper.make_node("Det", ["b"], ["d"], "another"),
        helper.make_node("Add", ["c", "d"], ["y"], "sum"),
    ]
    model = save_onnx(nodes, {"x": ("float32", [32, 32])}, {"y": ("float32", [])})
    folder = tmp_path_factory.mktemp("report")
    flags = "--report", folder / "out.html", "--trace", folder / "trace.json"
    cli("bench", model.rename(model.with_name("<b>.onnx")), "--runs", 5, *flags)
    return folder


def test_the_trace_has_each_step_in_turn(files):
    events = [
        e for e in json.loads((files / "trace.json").read_text())["traceEvents"] if e["ph"] == "X"
    ]
    assert [event["cat"] for event in events] == ["cpu", "cpu", "reference", "reference", "cpu"]
    assert events[0]["args"]["nodes"] == [f"{NAME} (MatMul)"]
    assert all(0 < a["dur"] == b["ts"] - a["ts"] for a, b in itertools.pairwise(events))


def test_a_browser_shows_all_parts_and_names_stay_text(files):
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    profile = f"--user-data-dir={files / 'profile'}"
    command = [
        "env",
        "--unset=LD_PRELOAD",
        "chromium",
        *flags.split(),
        profile,
        (files / "out.html").as_uri(),
    ]
    page = Document(subprocess.check_output(command, text=True, timeout=120))
    assert f"{NAME} (MatMul)" in page.text
    assert page.text.count("<b>.onnx") == 2
    assert "Fell back" in page.text
    assert not {"script", "img", "link", "b"} & {tag for tag, _ in page.elements}
    assert all(link["href"].startswith("#step") for link in page.all("a"))
    assert [section["id"] for section in page.all("section")] == ["roofline", "memory", "graph"]
    assert len(page.all("tr")) == 1 + 5
    assert sum(path["class"] == "edge" for path in page.all("path")) == 5
    assert sum("mark" in circle["class"] for circle in page.all("circle")) == 2
    assert len(page.all("rect")) >= 3
    assert all(0 <= float(circle["cx"]) <= 560 for circle in page.all("circle"))


def test_a_link_and_a_pipe_are_written_through_and_stay(cli, demo, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("file")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        cli("bench", demo / "shapes.onnx", "--runs", 1, "--trace", tmp_path / name)
    assert "traceEvents" in (tmp_path / "file").read_text()
    assert b"traceEvents" in os.read(reader, 100)
    os.close(reader)
