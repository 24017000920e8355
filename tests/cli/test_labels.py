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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "labels",
    [
        "path: x\nnames:\n  2: é\n  0: a # first\n  1: 'b c'\n",
        'nc: 3\nnames: [a,\n  "b c", é]',
        "---\n- a\n- b c\n- é",
    ],
)
def test_yaml_has_a_list_or_a_map_of_names(cli, command, labels, end):
    assert ranking(cli(*command([3, 1, 2], labels.replace("\n", end).encode()))) == [
        "a",
        "é",
        "b c",
    ]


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


@pytest.mark.parametrize(
    "labels",
    [
        "0 a\n1 b c\n2 é\n",
        "2:é\n0:a\n1:b c\n",
        " 2  é\r\n\r\n 1\tb c\r\n00  a\r\n",
        "1. b c\n0. a\n2. é",
        '"2";"é"\n"0";"a"\n"1";"b c"',
        "3 é\n1 a\n2 b c",
        "é,2\na,0\nb c,1",
        '"a"\n"b c"\n"é"',
        'index,mid,display_name\n2,/m/2,é\n0,"/m,0",a\n1,/m/1,"b c"\n,,\n',
        "\ufeffName;ID\r\né;2\r\na;0\r\nb c;1\r\n",
        '["a", "b c", "\\u00e9"]',
        '[\n"a",\n"b c",\n"é"\n]',
        '{"2": "é", "0": "a", "1": "b c"}',
        '{"model_type": "cnn", "id2label": {"2": "é", "0": "a", "1": "b c"}}',
    ],
)
def test_each_name_goes_to_the_class_of_its_number(cli, command, labels):
    assert ranking(cli(*command([3, 1, 2], labels.encode()))) == ["a", "é", "b c"]


def test_a_gap_in_the_numbers_shifts_no_name(cli, command):
    labels = b"0 zero\n2 two\n3 three\n"
    assert ranking(cli(*command([1, 2, 3, 4], labels))) == ["three", "two", "class 1", "zero"]
    result = cli.start(*command([1, 2, 3], labels))
    assert (result.returncode, "two" in result.stdout) == (1, False)
    assert "going by its highest number, 3" in result.stderr


@pytest.mark.parametrize(
    "names",
    [
        ["2", "0", "1"],
        ["50 km/h", "30 km/h", "70 km/h"],
        ["1.5 V", "0-9 years", "2nd"],
        ["[PAD]", "[CLS]", '"'],
        ["tench, Tinca tinca", "1 euro", "Boeing 747"],
    ],
)
def test_a_name_may_have_digits_and_marks(cli, command, names):
    assert ranking(cli(*command([3, 2, 1], "\n".join(names).encode()))) == names


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("0 a\n1 b\n1 c", "line 3 gives class 1 a second name"),
        ("My classes\n0 a\n1 b", "line 1 has no class number"),
        ("names:\n  0: a\n  x: b", "a class's number"),
        ("names: [a, b", "starts as YAML does"),
        ("names: " + "[" * 100_000, "starts as YAML does"),
        ("wnid,name\nn1,a\nn2,b", "no column is titled"),
        ("id,name\n0,a\nx,b", "line 3 is not a row"),
        ("{0: 'a',\n1: 'b',\n2: 'c'}", "not valid JSON"),
        ('{"a": 0,\n"b": 1,\n"c": 2}', "from numbers to names"),
        ("[" * 100_000 + "]" * 100_000, "list of names"),
        ("\n \n", "no labels"),
    ],
    ids=lambda text: text[:20],
)
def test_labels_that_might_be_misread_are_refused(cli, command, labels, cause):
    assert cause in cli.error(*command([1, 2, 3], labels.encode()))


def test_utf16_is_named(cli, command):
    assert "UTF-16" in cli.error(*command([1, 2], "a\nb\n".encode("utf-16")))


@pytest.mark.shared_data
def test_mobilenet_sees_a_military_uniform(cli):
    model = data.FOLDER / "models/mobilenet_v2_224_int8.tflite"
    output = cli("run", model, "-i", data.PHOTOGRAPHS[0], "--labels", data.IMAGENET_LABELS)
    assert ranking(output)[0] == "military uniform"
