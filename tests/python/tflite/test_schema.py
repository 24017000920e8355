"""Holds our schema against LiteRT's, so that a new field or code there fails a test here."""

import inspect
import re
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as theirs

SOURCE = (Path(__file__).parents[3] / "src/import/tflite/schema.fbs").read_text()
PLAIN = re.sub(r"//.*", "", SOURCE)
SCALARS = {
    "bool": "Bool",
    "byte": "Int8",
    "ubyte": "Uint8",
    "int": "Int32",
    "uint": "Uint32",
    "long": "Int64",
    "ulong": "Uint64",
    "float": "Float32",
}
OTHER_TABLES = {
    "Blocks": "BlockwiseQuantization",
    "Buffer": "Buffer",
    "Level": "DimensionMetadata",
    "Operator": "Operator",
    "OperatorCode": "OperatorCode",
    "Quantization": "QuantizationParameters",
    "Sparsity": "SparsityParameters",
    "Tensor": "Tensor",
}
# The tables with fields that belong to operators which we refuse.
REFUSED = re.compile(
    "ConcatEmbeddings|SkipGram|Hashtable|Stablehlo(Concatenate|BroadcastInDim|Slice|Convolution"
    "|CustomCall|ReduceOptions|Compare|DynamicSlice|Iota|DotGeneral|Sort|While|Transpose|Rng)"
)


def blocks(keyword):
    return {m[1]: m[3] for m in re.finditer(rf"{keyword} (\w+)(\s*:\s*\w+)? {{([^}}]*)}}", PLAIN)}


def words(body):
    return re.findall(r"\w+", body)


def values_of(enum):
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


def paired_options(union, enum):
    tags = re.findall(r"(\w+) = (\d+)", blocks("union")[union])
    return {name: values_of(enum)[int(tag)] for name, tag in tags}


PAIRS = (
    OTHER_TABLES
    | paired_options("Options", theirs.BuiltinOptions)
    | paired_options("MoreOptions", theirs.BuiltinOptions2)
)


def our_fields(table):
    """The type and the default of each field, in order. A union takes two places."""
    enums, fields = dict(re.findall(r"enum (\w+)\s*:\s*(\w+)", PLAIN)), []
    for kind, default in re.findall(r"\w+: ([\w\[\]]+)(?: = ([-\w]+))?", blocks("table")[table]):
        if kind in blocks("union"):
            fields.append(("Uint8", 0))
        if kind in enums and default:
            default = words(blocks("enum")[kind]).index(default)
        number = 1 if default == "true" else float(default or 0)
        fields.append((SCALARS.get(enums.get(kind, kind), "UOffsetTRelative"), number))
    return fields


def their_fields(table):
    """The same by position. LiteRT's Python has nothing for a field that the format retired."""
    adders = (each for name, each in vars(theirs).items() if name.startswith(f"{table}Add"))
    calls = (
        re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(a)) for a in adders
    )
    return {int(call[2]): (call[1], float(call[3])) for call in calls if call}


@pytest.mark.parametrize("table", PAIRS)
def test_a_table_has_all_of_the_format_s_fields(table):
    ours, expected = our_fields(table), their_fields(PAIRS[table])
    assert len(ours) == max(expected) + 1
    assert {position: ours[position] for position in expected} == expected


@pytest.mark.parametrize("union", [theirs.BuiltinOptions, theirs.BuiltinOptions2])
def test_the_options_that_we_leave_out_have_no_fields(union):
    left_out = set(values_of(union).values()) - set(PAIRS.values()) - {"NONE"}
    assert [name for name in left_out if their_fields(name) and not REFUSED.match(name)] == []


@pytest.mark.parametrize("table", PAIRS)
def test_a_field_that_is_ignored_has_a_reason(table):
    lines = re.search(rf"table {table} {{.*?}}", SOURCE, re.DOTALL)[0].splitlines()
    for number, line in enumerate(lines):
        assert "(deprecated)" not in line or lines[number - 1].strip().startswith("//"), line


def test_the_operators_have_the_format_s_codes():
    assert dict(enumerate(words(blocks("enum")["Builtin"]))) == values_of(theirs.BuiltinOperator)


def test_the_types_have_the_format_s_codes():
    ours = words(blocks("enum")["ElementType"].upper().replace("BOOLEAN", "BOOL"))
    assert dict(enumerate(ours)) == values_of(theirs.TensorType)
