import re

from oracle import data


def test_every_command_and_sample_of_the_readme_runs(shell, tmp_path):
    """All but `make test`, which CI runs itself."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (data.ROOT / "README.md").read_text(), re.M | re.S)
    assert {language for language, _ in blocks} == {"sh", "python"}
    for language, code in blocks:
        (tmp_path / "sample").write_text(re.sub(r"^make test\b.*", "", code, flags=re.M))
        program = "python" if language == "python" else "bash -e"
        assert shell(f"{program} '{tmp_path}/sample'", cwd=data.ROOT)
