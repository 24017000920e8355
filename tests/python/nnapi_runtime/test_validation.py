import ctypes
import mmap
import os

import numpy as np
import pytest

from oracle.nnapi import CODES, Channels, array_of, counted, type_of
from oracle.tflite_to_nnapi import operand

from .models import addition, endless_loop, floats, integer, result, single

F32 = CODES["TENSOR_FLOAT32"]
BYTES = (ctypes.c_byte * 256)()
BAD = 1000
NULL, DATA, STATE = "UNEXPECTED_NULL", "BAD_DATA", "BAD_STATE"


def calls(nn):
    """Each function with arguments that it accepts, and by position others that it refuses.

    Beside those, it refuses null for each pointer that is not null here. Arguments that the call
    uses up are functions, which make them anew."""
    out = ctypes.pointer(ctypes.c_uint64())
    cpu = nn.devices()["fuselet-cpu"]
    devices, twice = array_of(ctypes.c_void_p, [cpu]), array_of(ctypes.c_void_p, [cpu, cpu])
    no_device = array_of(ctypes.c_void_p, [None])
    model = nn.define(addition(4))
    compiled, for_any = nn.compile(model, [cpu]), nn.compile(model)
    memory = nn.memory_of(bytes(64))
    x = np.zeros(4, "f")
    ones = array_of(ctypes.c_float, [1, 1])
    signal = os.eventfd(1)
    nn.handles.callback(os.close, signal)
    file = os.memfd_create("test")
    nn.handles.callback(os.close, file)
    os.write(file, bytes(64))
    read_only = nn.new("Memory_createFromFd", 64, mmap.PROT_READ, file, 0)
    fence = nn.new("Event_createFromSyncFenceFd", signal)

    def open_model():
        made = nn.new("Model_create")
        for kind, shape in [(F32, [4]), (F32, [4]), (11, [2]), (CODES["MODEL"], []), (F32, [0])]:
            nn("Model_addOperand", made, type_of(kind, shape))
        return made

    def whole_model():
        made = nn.new("Model_create")
        for _ in range(2):
            nn("Model_addOperand", made, type_of(F32, [4]))
        nn("Model_addOperation", made, CODES["NEG"], *counted([0]), *counted([1]))
        nn("Model_identifyInputsAndOutputs", made, *counted([0]), *counted([1]))
        return made

    def compiling():
        return nn.open_compilation(model, [cpu])

    def fresh():
        return nn.new("Execution_create", compiled)

    def ready():
        return nn.prepare(compiled, [x, x], [output])

    def desc(*steps):
        made = nn.new("MemoryDesc_create")
        for name, *arguments in steps:
            nn(f"MemoryDesc_{name}", made, *arguments)
        return made

    def channels(axis, count, scales):
        return ctypes.pointer(Channels(axis, count, scales))

    output = np.zeros(4, "f")
    nn.handles.callback(lambda: (x, output))
    done = ready()
    nn("Execution_setMeasureTiming", done, True)
    nn("Execution_compute", done)
    unmeasured = ready()
    nn("Execution_compute", unmeasured)
    role = ("addInputRole", compiled, 0, 1)
    finished_desc = desc(role, ("finish",))
    described = nn.new("Memory_createFromDesc", finished_desc)

    closed_model = {0: [(model, STATE)]}
    closed_compilation = {0: [(compiled, STATE)]}
    unfinished = {0: [(compiling, STATE)]}
    started = {0: [(done, STATE)]}
    startable = {0: [(done, STATE), (fresh, DATA)]}
    needs_device = {0: [(done, STATE), (lambda: nn.new("Execution_create", for_any), DATA)]}
    index = {1: [(BAD, DATA), (-1, DATA)]}
    device_list = {0: [(open_model, STATE)], 1: [(no_device, NULL)], 2: [(0, DATA)]}
    wrong_types = {2: [(type_of(F32, [5]), DATA), (type_of(CODES["TENSOR_INT32"], [4]), DATA)]}
    roles = {
        0: [(finished_desc, STATE)],
        1: [(compiling, STATE)],
        2: [(BAD, DATA)],
        3: [(0, DATA), (1.5, DATA)],
    }
    operand_lists = {3: [(counted([BAD])[1], DATA)], 5: [(counted([BAD])[1], DATA)]}
    bad_operands = [
        type_of(BAD),
        type_of(-1),
        type_of(CODES["INT32"], [1]),
        type_of(F32, [1], 1),
        type_of(F32, [1 << 30]),
    ]
    bad_operands += [
        type_of(5, [1]),
        type_of(5, [1], -1),
        type_of(5, [1], 1, 256),
        type_of(14, [1], 1, 128),
        type_of(13, [1], 1, 1),
    ]
    table = {
        "_getDeviceCount": ([out], {}),
        "_getDevice": ([0, out], {0: [(BAD, DATA)]}),
        "Device_wait": ([cpu], {}),
        "Memory_createFromFd": (
            [64, mmap.PROT_READ, file, 0, out],
            {
                0: [(0, DATA), (65, DATA)],
                1: [(BAD, DATA)],
                2: [(-1, DATA), (signal, "UNMAPPABLE")],
                3: [(1, DATA), (2**64 - 1, DATA)],
            },
        ),
        "Memory_createFromDesc": ([finished_desc, out], {0: [(desc, STATE)]}),
        "Memory_copy": (
            [read_only, memory],
            {0: [(described, DATA)], 1: [(nn.new("Memory_createFromFd", 64, 1, file, 0), DATA)]},
        ),
        "MemoryDesc_create": ([out], {}),
        "MemoryDesc_addInputRole": (
            [desc, compiled, 0, 1],
            roles | {0: [(lambda: desc(role), DATA), (finished_desc, STATE)]},
        ),
        "MemoryDesc_addOutputRole": ([desc, compiled, 0, 1], roles),
        "MemoryDesc_setDimensions": (
            [lambda: desc(role), *counted([4])],
            {0: [(finished_desc, STATE)], 2: [(counted([5])[1], DATA)]},
        ),
        "MemoryDesc_finish": ([lambda: desc(role)], {0: [(finished_desc, STATE), (desc, DATA)]}),
        "Model_create": ([out], {}),
        "Model_addOperand": (
            [open_model, type_of(F32)],
            closed_model | {1: [(each, DATA) for each in bad_operands]},
        ),
        "Model_setOperandValue": (
            [open_model, 0, BYTES, 16],
            closed_model | {1: [(BAD, DATA), (3, DATA), (4, DATA)], 3: [(15, DATA), (17, DATA)]},
        ),
        "Model_setOperandValueFromMemory": (
            [open_model, 0, memory, 48, 16],
            closed_model
            | index
            | {2: [(described, DATA)], 3: [(49, DATA), (2**64 - 1, DATA)], 4: [(15, DATA)]},
        ),
        "Model_setOperandValueFromModel": (
            [open_model, 3, model],
            closed_model | {1: [(BAD, DATA), (0, DATA)], 2: [(open_model, STATE)]},
        ),
        "Model_setOperandSymmPerChannelQuantParams": (
            [open_model, 2, channels(0, 2, ones)],
            closed_model
            | {
                1: [(BAD, DATA), (0, DATA)],
                2: [
                    (channels(*each), DATA)
                    for each in [
                        (1, 2, ones),
                        (0, 1, ones),
                        (0, 2, None),
                        (0, 2, array_of(ctypes.c_float, [1, 0])),
                    ]
                ],
            },
        ),
        "Model_addOperation": (
            [open_model, CODES["NEG"], *counted([0]), *counted([1])],
            closed_model
            | operand_lists
            | {
                1: [(106, DATA), (-1, DATA), (CODES["LOGICAL_NOT"], DATA)],
                2: [(0, DATA)],
                4: [(0, DATA)],
            },
        ),
        "Model_identifyInputsAndOutputs": (
            [open_model, *counted([0]), *counted([1])],
            {
                0: [(model, STATE), (whole_model, DATA)],
                2: [(counted([i])[1], DATA) for i in (BAD, 1, 3)],
                4: [(counted([BAD])[1], DATA)],
            },
        ),
        "Model_relaxComputationFloat32toFloat16": ([open_model, True], closed_model),
        "Model_finish": ([whole_model], {0: [(model, STATE), (open_model, DATA)]}),
        "Model_getSupportedOperationsForDevices": ([model, devices, 1, out], device_list),
        "Compilation_create": ([model, out], {0: [(open_model, STATE)]}),
        "Compilation_createForDevices": (
            [model, twice, 1, out],
            device_list | {2: [(0, DATA), (2, DATA)]},
        ),
        "Compilation_setPreference": ([compiling, 1], closed_compilation | index),
        "Compilation_setPriority": ([compiling, 100], closed_compilation | index),
        "Compilation_setCaching": ([compiling, b"cache", BYTES], closed_compilation),
        "Compilation_setTimeout": (
            [compiling, 1],
            {0: [(compiled, STATE), (lambda: nn.open_compilation(model), DATA)]},
        ),
        "Compilation_finish": ([compiling], closed_compilation),
        "Execution_create": ([compiled, out], unfinished),
        "Execution_enableInputAndOutputPadding": (
            [fresh, True],
            {0: [(ready, STATE), (done, STATE)]},
        ),
        "Execution_setReusable": ([fresh, True], started),
        "Execution_setLoopTimeout": ([fresh, 2**64 - 1], started),
        "Execution_setMeasureTiming": ([fresh, True], needs_device),
        "Execution_setTimeout": ([fresh, 2**64 - 1], needs_device),
        "Execution_compute": ([ready], startable),
        "Execution_startCompute": ([ready, out], startable),
        "Execution_burstCompute": (
            [ready, nn.new("Burst_create", compiled)],
            startable | {1: [(nn.new("Burst_create", for_any), DATA)]},
        ),
        "Execution_startComputeWithDependencies": (
            [ready, array_of(ctypes.c_void_p, [fence]), 1, 0, out],
            startable | {1: [(no_device, NULL)]},
        ),
        "Execution_getOutputOperandRank": ([done, 0, out], index | {0: [(ready, STATE)]}),
        "Execution_getOutputOperandDimensions": ([done, 0, out], index | {0: [(ready, STATE)]}),
        "Execution_getDuration": (
            [done, 3, out],
            index | {0: [(ready, STATE), (unmeasured, STATE)]},
        ),
        "Burst_create": ([compiled, out], unfinished),
        "Event_wait": ([fence], {}),
        "Event_createFromSyncFenceFd": ([signal, out], {0: [(-1, DATA)]}),
        "Event_getSyncFenceFd": ([fence, out], {}),
    }
    for name in ["Name", "Type", "Version", "FeatureLevel"]:
        table[f"Device_get{name}"] = [cpu, out], {}
    for kind in ["Input", "Output"]:
        common = index | wrong_types | {0: [(ready, STATE), (done, STATE)]}
        lengths = [(15, DATA), (20, DATA)]
        memories = [(described, DATA)] + [(read_only, DATA)] * (kind == "Output")
        table[f"Execution_set{kind}"] = [fresh, 0, None, BYTES, 16], common | {4: lengths}
        table[f"Execution_set{kind}FromMemory"] = (
            [fresh, 0, None, memory, 48, 16],
            common | {3: memories, 4: [(49, DATA)], 5: lengths},
        )
        for what in ["Alignment", "Padding"]:
            table[f"Compilation_getPreferredMemory{what}For{kind}"] = (
                [compiled, 0, out],
                unfinished | index,
            )
    return table


def test_every_function_refuses_what_it_should(nn):
    table = calls(nn)
    assert set(table) == {
        name for name, each in nn.functions.items() if each.restype is ctypes.c_int
    }
    for name, (valid, wrong) in table.items():
        trials = [(0, valid[0], "NO_ERROR")]
        trials += [(at, value, code) for at, some in wrong.items() for value, code in some]
        for at, kind in enumerate(nn.functions[name].argtypes):
            if kind is ctypes.c_void_p and valid[at] is not None:
                trials.append((at, None, NULL))
        for at, value, code in trials:
            arguments = [
                each() if callable(each) else each
                for each in [*valid[:at], value, *valid[at + 1 :]]
            ]
            assert result(nn, name, *arguments) == code, (name, at, value)
            if code == "NO_ERROR" and "start" in name:
                nn("Event_free", arguments[-1].contents.value)


def test_freeing_null_does_nothing_and_the_constants_are_androids(nn):
    for name, function in nn.functions.items():
        if name.endswith("_free"):
            function(None)
    assert nn.functions["_getDefaultLoopTimeout"]() == 2 * 10**9
    assert nn.functions["_getMaximumLoopTimeout"]() == 15 * 10**9
    assert nn.functions["_getRuntimeFeatureLevel"]() == CODES["FEATURE_LEVEL_8"]


def bytes_of(scale):
    return operand("TENSOR_QUANT8_ASYMM", [4]) | {"scale": scale}


def rewired(inputs, outputs):
    """Two negations, of which the second has these operands."""
    graph = single("NEG", [floats(4)], [floats(4)])
    graph["operands"] += [floats(4), floats(4)]
    graph["operations"].append({"type": CODES["NEG"], "inputs": inputs, "outputs": outputs})
    return graph


FAULTS = {
    "mixed types": (
        single("ADD", [floats(4), bytes_of(1), integer(0)], [floats(4)]),
        "Model_addOperation",
    ),
    "too many axes": (addition(1, 1, 1, 1, 4), "Model_addOperation"),
    "another scale": (single("RELU", [bytes_of(1)], [bytes_of(2)]), "Model_addOperation"),
    "written twice": (rewired([0], [1]), "Model_finish"),
    "input written": (rewired([1], [0]), "Model_finish"),
    "never written": (rewired([2], [3]), "Model_finish"),
    "cycle": (rewired([2], [2]), "Model_finish"),
    "no such activation": (
        single("ADD", [floats(4), floats(4), integer(4)], [floats(4)]),
        "Compilation_finish",
    ),
    "no broadcast": (
        single("ADD", [floats(4), floats(3), integer(0)], [floats(4)]),
        "Compilation_finish",
    ),
    "lookups in a matrix": (
        single(
            "HASHTABLE_LOOKUP",
            [operand("TENSOR_INT32", [2, 1]), operand("TENSOR_INT32", [2]), floats(2, 3)],
            [floats(), operand("TENSOR_QUANT8_ASYMM", []) | {"scale": 1}],
        ),
        "Compilation_finish",
    ),
    "fixed scale": (single("LOGISTIC", [bytes_of(1)], [bytes_of(1)]), "Compilation_finish"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_model_is_refused_as_soon_as_it_shows(nn, fault):
    graph, function = FAULTS[fault]
    with pytest.raises(Exception, match=f"'{function}', {CODES[DATA]}"):
        nn.compile(nn.define(graph))


def test_a_faulty_operation_is_supported_by_no_device(nn):
    model = nn.define(FAULTS["no broadcast"][0])
    assert nn.supported(model, 1, list(nn.devices().values())) == [False]


def test_the_body_of_a_loop_must_keep_its_types(nn):
    graph, (condition, _) = endless_loop()
    body = single("CAST", [floats(1)], [operand("TENSOR_INT32", [1])])
    assert result(nn.define, graph, [condition, body]) == DATA


def test_an_index_out_of_range_fails_only_that_execution(nn):
    graph = single(
        "GATHER", [floats(2, values=[5, 6]), integer(0), operand("TENSOR_INT32", [1])], [floats(1)]
    )
    compilation, y = nn.compile(nn.define(graph)), np.zeros(1, "f")
    for index, code in [(2, "OP_FAILED"), (-1, "OP_FAILED"), (1, "NO_ERROR")]:
        x = np.array([index], "i4")
        assert result(nn, "Execution_compute", nn.prepare(compilation, [x], [y])) == code
    assert y[0] == 6
