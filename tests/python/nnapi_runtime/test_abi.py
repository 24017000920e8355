import json
import subprocess

import pytest

from oracle import data


@pytest.fixture(scope="module")
def abi():
    return json.loads((data.FOLDER / "nnapi/abi.json").read_text())


def functions_of(abi):
    return [each for each in abi["functions"] if not each.get("android_only")]


@pytest.mark.shared_data("nnapi")
def test_exactly_the_functions_are_exported(abi, build):
    command = ["nm", "--dynamic", "--defined-only", "-j", build / "lib" / abi["library"]]
    exported = subprocess.check_output(command, text=True).split()
    assert sorted(exported) == sorted(each["name"] for each in functions_of(abi))


@pytest.mark.shared_data("nnapi")
def test_the_header_has_the_values_layouts_and_prototypes_in_c(abi):
    values = abi["constants"] | {k: v for names in abi["enums"].values() for k, v in names.items()}
    claims = [f"{name} == {value}" for name, value in values.items()]
    claims += [f"sizeof({name}) == 4" for name in abi["enums"]]
    claims += [f"sizeof({name}*) == 8" for name in abi["opaque_structs"]]
    claims += [f"_Generic(({name})0, {kind}: 1)" for name, kind in abi["typedefs"].items()]
    for name, struct in abi["structs"].items():
        claims.append(f"sizeof({name}) == {struct['size_lp64']}")
        for field in struct["fields"]:
            claims.append(f"offsetof({name}, {field['name']}) == {field['offset_lp64']}")
            claims.append(f"_Generic((({name}*)0)->{field['name']}, {field['type']}: 1)")
    for each in functions_of(abi):
        parameters = ", ".join(parameter["type"] for parameter in each["parameters"]) or "void"
        claims.append(f"_Generic(&{each['name']}, {each['return_type']} (*)({parameters}): 1)")
    source = "#include <android/NeuralNetworks.h>\n"
    source += "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    flags = ["-std=c11", "-Wall", "-pedantic", "-Werror", "-fsyntax-only", f"-I{data.ROOT}/include"]
    subprocess.run(["cc", *flags, "-xc", "-"], input=source, text=True, check=True)


def test_the_example_adds_and_rectifies(build):
    assert subprocess.check_output(build / "examples/c/nnapi_c", text=True) == "11 0 33 0\n"
