"""The tutorials' code runs and prints what they say, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chat_model import save_chat_model
from oracle import data

PAGES = sorted([*data.ROOT.glob("*.md"), *data.ROOT.glob("docs/**/*.md")])
TUTORIALS = sorted(data.ROOT.glob("docs/tutorials/*.md"))
# A comment such as <!-- needs a camera --> marks a block that no test can run.
BLOCK = re.compile(r"^(<!-- needs .*?-->\n)?```(\w+)\n(.*?)^```", re.M | re.S)


@pytest.mark.shared_data
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_it_says(page, build, tmp_path):
    for name, target in {"build/data": data.FOLDER, "build/release": build}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    (tmp_path / "smollm2").mkdir()
    save_chat_model(tmp_path / "smollm2")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{build}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(build / "python"),
    }

    def run(*command):
        options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL}
        return subprocess.check_output(command, text=True, **options)

    script = printed = ""
    for is_marked, language, code in BLOCK.findall(page.read_text()):
        if is_marked:
            continue
        if name := re.match(r"(?:#|//) (\w+\.\w+)\n", code):
            (tmp_path / name[1]).write_text(code)
        elif language == "python":
            script += code
            printed = run(sys.executable, "-c", script)
        elif language == "sh":
            printed = run("bash", "-eo", "pipefail", "-c", code)
        else:
            assert " ".join(code.split()) in " ".join(printed.split())
    assert printed


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", BLOCK.sub("", page.read_text()))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
