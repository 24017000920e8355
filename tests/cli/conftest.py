import numpy as np
import pytest


@pytest.fixture(scope="session")
def echo(cli, identity, tmp_path_factory):
    """The tensor that `fuselet run` makes of a file, for an input of this shape and type."""

    def run(file, shape, dtype="float32", *flags):
        folder = tmp_path_factory.mktemp("outputs")
        cli("run", identity(shape, dtype), "-i", file, "-o", folder, *flags)
        return np.load(folder / "y.npy")

    return run


@pytest.fixture
def npy(tmp_path):
    def save(values, name="x.npy", dtype="float32"):
        np.save(tmp_path / name, np.asarray(values, dtype))
        return tmp_path / name

    return save
