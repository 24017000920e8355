import pytest

from oracle.nnapi import Library


@pytest.fixture
def nn(build):
    library = Library(build)
    with library.scope():
        yield library
