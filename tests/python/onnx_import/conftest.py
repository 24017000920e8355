import pytest

from onnx_import.harness import Cases


@pytest.fixture
def cases(request):
    return Cases(request.node.name)
