import pytest

from check_includes import faults


@pytest.mark.parametrize(
    ("source", "name", "header", "allowed"),
    [
        ("src/passes/a.cpp", "base/b.h", "src/base/b.h", True),
        ("src/base/a.cpp", "fuselet/tensor.h", "include/fuselet/tensor.h", True),
        ("src/import/onnx/a.cpp", "import/common/b.h", "src/import/common/b.h", True),
        ("src/backends/cpu/a.cpp", "kernels/simd/b.h", "src/kernels/simd/b.h", True),
        ("src/base/a.cpp", "fuselet/fuselet.h", "include/fuselet/fuselet.h", False),
        ("src/kernels/a.h", "graph/b.h", "src/graph/b.h", False),
        ("src/import/onnx/a.cpp", "../tflite/b.h", "src/import/tflite/b.h", False),
        ("src/runtime/a.cpp", "backends/cpu/b.h", "src/backends/cpu/b.h", False),
        ("cli/a.cpp", "base/b.h", "src/base/b.h", False),
        ("src/unlisted/a.cpp", "base/b.h", "src/base/b.h", False),
    ],
)
def test_a_folder_includes_only_what_is_listed_for_it(tmp_path, source, name, header, allowed):
    for path, text in [(source, f'#include <vector>\n#include "{name}"\n'), (header, "")]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert len(faults(tmp_path)) == (0 if allowed else 1)
