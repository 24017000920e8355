import zlib

import pytest

from tflite.harness import Draw


@pytest.fixture
def draw(request):
    """Random choices that depend on the test's name and parameters alone."""
    return Draw(zlib.crc32(request.node.name.encode()))
