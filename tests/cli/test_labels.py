import numpy as np
import pytest

from oracle import data


@pytest.fixture
def command(identity, npy, tmp_path):
    def make(scores, labels):
        (tmp_path / "labels.txt").write_bytes(labels)
        model = identity(np.shape(scores))
        return "run", model, "-i", npy(scores), "--labels", tmp_path / "labels.txt"

    return make


def ranking(output):
    return [line.split(maxsplit=1)[1] for line in output.splitlines()[1:]]


def numbered(count):
    return "".join(f"label {index}\n" for index in range(count)).encode()


def test_the_five_best_come_first_with_ties_in_order_and_nan_last(cli, command):
    output = cli(*command([[np.nan, 0.5, -1, 2, 0.5, 0, -2]], numbered(7)))
    assert ranking(output) == ["label 3", "label 1", "label 4", "label 5", "label 2"]
    assert output.splitlines()[1].split()[0] == "2.0000"


@pytest.mark.parametrize(
    "labels",
    ["a\nb c\né\n", "a\r\nb c\r\né\r\n", "a\rb c\ré", "\ufeffa\nb c\né", "a \nb c\t\né\n\n\n"],
)
def test_line_ends_and_marks_make_no_difference(cli, command, labels):
    assert ranking(cli(*command([3, 1, 2], labels.encode()))) == ["a", "é", "b c"]


@pytest.mark.parametrize(
    ("classes", "labels", "best"),
    [(1000, 1000, 7), (1001, 1001, 7), (1000, 1001, 8), (1001, 1000, 6)],
)
def test_imagenets_background_class_is_allowed_for(cli, command, classes, labels, best):
    scores = (np.arange(classes) == 7).reshape(1, classes, 1, 1)
    assert ranking(cli(*command(scores, numbered(labels))))[0] == f"label {best}"


def test_each_row_of_a_batch_is_ranked(cli, command):
    output = cli(*command([[1, 2], [4, 3]], b"a\nb"))
    assert ranking(output) == ["0", "b", "a", "1", "a", "b"]


def test_labels_that_fit_no_output_are_an_error(cli, command):
    result = cli.start(*command([1, 2, 3], numbered(4)))
    assert result.returncode == 1
    assert "has 4 labels" in result.stderr
    assert "label 0" not in result.stdout


def test_utf16_is_named(cli, command):
    assert "UTF-16" in cli.error(*command([1, 2], "a\nb\n".encode("utf-16")))


@pytest.mark.shared_data
def test_mobilenet_sees_a_military_uniform(cli):
    model = data.FOLDER / "models/mobilenet_v2_224_int8.tflite"
    output = cli("run", model, "-i", data.PHOTOGRAPHS[0], "--labels", data.IMAGENET_LABELS)
    assert ranking(output)[0] == "military uniform"
