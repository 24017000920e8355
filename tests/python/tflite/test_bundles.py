"""MediaPipe's .task files."""

import io
import pickle
import zipfile

import numpy as np
import pytest

import fuselet
from tflite.builder import Tensor, result, single

X = np.float32([-2, 3])


def model_of(operator):
    return single(operator, [Tensor(X)], result()).bytes()


def bundle_of(entries):
    """MediaPipe starts with two bytes of padding, which the archive's offsets count."""
    file = io.BytesIO(b"\0\0")
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def path(tmp_path):
    inner = bundle_of({"abs.tflite": model_of("ABS")})
    content = bundle_of({"neg.tflite": model_of("NEG"), "notes.txt": b"", "inner.task": inner})
    (tmp_path / "all.task").write_bytes(content)
    return tmp_path / "all.task"


def answer(model):
    return next(iter(model.run({"t0": X}).values())).tolist()


def test_a_bundle_lists_its_models_and_says_how_to_choose(path):
    assert fuselet.inspect(path).bundled_models == ["inner.task/abs.tflite", "neg.tflite"]
    with pytest.raises(fuselet.Error, match=r"models inner.task/abs.tflite, neg.tflite. Choose"):
        fuselet.load(path)
    with pytest.raises(fuselet.Error, match=r'no model "other"; it has inner.task'):
        fuselet.load(path / "other")


def test_a_path_chooses_a_model_which_then_stands_alone(path):
    assert answer(fuselet.load(path / "neg.tflite")) == [2, -3]
    stored = pickle.dumps(fuselet.load(path / "inner.task/abs.tflite"))
    path.unlink()
    assert answer(pickle.loads(stored)) == [2, 3]


def test_the_only_model_needs_no_choice():
    assert answer(fuselet.load(bundle_of({"model.tflite": model_of("NEG")}))) == [2, -3]


def test_damage_to_the_directory_is_an_error_or_harmless(path):
    content = path.read_bytes()
    for at in range(content.rindex(b"PK\x01\x02"), len(content)):
        path.write_bytes(content[:at] + b"\xff" + content[at + 1 :])
        try:
            got = answer(fuselet.load(path / "neg.tflite"))
        except fuselet.Error:
            continue
        assert got == [2, -3]
