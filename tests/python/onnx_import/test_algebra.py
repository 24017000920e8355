"""Einstein summation and the determinant."""

import numpy as np

from onnx_import.builder import single
from onnx_import.harness import check, check_refused, each, repeat


@repeat(80)
def test_einsum_agrees_with_numpy(cases):
    extents = {letter: cases.randint(1, 4) for letter in "abcDE"}
    batch = cases.shape(2, 3) if cases.coin() else None
    dtype = cases.choice(["float32", "int32"])
    terms, operands = [], []
    for _ in range(cases.randint(1, 3)):
        letters = cases.choices(list(extents), k=cases.randint(1, 3))
        own = {letter: cases.choice([1, *[extent] * 5]) for letter, extent in extents.items()}
        shape = [own[letter] for letter in letters]
        if batch:
            at = cases.randint(0, len(letters))
            letters.insert(at, "...")
            shape[at:at] = cases.broadcastable(batch)
        terms.append("".join(letters))
        operands.append(cases.array(shape, dtype))
    equation = ", ".join(terms)
    if cases.coin():
        used = sorted(set(equation) & set(extents))
        result = cases.sample(used, cases.randint(0, len(used))) + ["..."] * bool(batch)
        cases.shuffle(result)
        equation += " -> " + "".join(result)
    check(single("Einsum", *operands, equation=equation), [np.einsum(equation, *operands)])


@each(
    ("equation", "message"),
    ("ij", "a term for each"),
    ("ij,jkl", "does not fit"),
    ("ij,jk", "do not broadcast"),
    ("ii,jk", "no diagonal"),
    ("i1,jk", "not made of letters"),
    ("ij,ik->z", "no operand has it"),
)
def test_a_bad_equation_is_explained(cases, equation, message):
    x = cases.array([2, 3])
    check_refused(single("Einsum", x, x, equation=equation), message)


@each("shape", [1, 1], [3, 2, 2], [2, 2, 5, 5], [0, 3, 3], [2, 0, 0])
def test_determinant(cases, shape):
    x = cases.array(shape).round()
    check(single("Det", x), [np.linalg.det(x)])
