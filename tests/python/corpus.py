"""Keeps the small files and NNAPI models that the tests make, as seeds for the fuzzers."""

import hashlib
import math
import os
import re
import struct
from pathlib import Path

import numpy as np

from oracle.nnapi import DTYPES, values_of

MOST_BYTES = 8192
# Tests that repeat with other seeds add little after their first few files.
MOST_PER_TEST = 3


def words(*values):
    return struct.pack(f"<{len(values)}I", *(int(value) % 2**32 for value in values))


def listed(values):
    return words(len(values), *values)


def filled(content):
    return words(len(content)) + content + bytes(-len(content) % 4)


def float_bits(values):
    return np.float32(values).view("u4").tolist()


def model_calls(graph):
    """In the numbers of fuzz/nnapi.cpp."""
    calls = words(0, 0)
    for index, each in enumerate(graph["operands"]):
        calls += words(1, 0, each["type"]) + listed(each["dimensions"])
        calls += words(*float_bits([each["scale"]]), each["zero_point"])
        if each.get("channel_scales"):
            calls += words(2, index, each["channel_dim"]) + listed(
                float_bits(each["channel_scales"])
            )
        if each["lifetime"] == "subgraph":
            calls += words(4, index, 1 + each["values"][0])
        elif each["lifetime"] == "no_value":
            calls += words(3, index, 0)
        elif each["lifetime"] == "constant":
            calls += words(3, index) + filled(values_of(each).tobytes())
    for each in graph["operations"]:
        calls += words(5, each["type"]) + listed(each["inputs"]) + listed(each["outputs"])
    return calls + words(6, 0) + listed(graph["inputs"]) + listed(graph["outputs"]) + words(7, 0)


def size_of(operand):
    return np.dtype(DTYPES[operand["type"]]).itemsize * math.prod(operand["dimensions"])


def nnapi_calls(graph, referenced):
    calls = b"".join(map(model_calls, [*reversed(referenced), graph]))
    calls += words(8, 0, 9, 0, 11, 0, 20, 1, 24, 0, 26, 0, 28, 0)
    for position, index in enumerate(graph["inputs"]):
        operand = graph["operands"][index]
        calls += words(12, position)
        calls += filled(
            values_of(operand).tobytes()
            if operand["values"]
            else bytes(min(size_of(operand), MOST_BYTES))
        )
    for position, index in enumerate(graph["outputs"]):
        calls += words(13, position, size_of(graph["operands"][index]))
    return calls + words(16, 0, 19, 0, 17, 0)


class Corpus:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.counts = {}

    def keep(self, fuzzer, content, kind=None):
        key = fuzzer, kind or re.sub(r"\d+", "", os.environ.get("PYTEST_CURRENT_TEST", ""))
        self.counts[key] = self.counts.get(key, 0) + 1
        if 0 < len(content) <= MOST_BYTES and self.counts[key] <= MOST_PER_TEST:
            (self.folder / fuzzer).mkdir(parents=True, exist_ok=True)
            (self.folder / fuzzer / hashlib.sha1(content).hexdigest()).write_bytes(content)

    def keep_cases_that_are_no_files(self):
        """In the layouts of fuzz/frames.cpp and fuzz/stored_weights.cpp."""
        for pixel_format in range(9):
            for flags in (0, 3, 14):
                tensor = [pixel_format, pixel_format, 9, 33, 3, flags, flags // 2, 0]
                frame = [12, 20, 0, 0, 0, 0, 240, 300]
                case = struct.pack("<8B8i5f", *tensor, *frame, 1.5, -2, 14, 9, 0.4)
                self.keep("inputs", b"F" + case + bytes(range(240)) * 4, f"frame {pixel_format}")
        self.keep("inputs", b"W" + words(3, 1, 900, 7, 50_000, 255), "weights")

    def watch(self, patch, fuselet, library, command):
        """Wraps the ways in which tests hand something to Fuselet."""
        load, define, start = fuselet.load, library.define, command.start

        def watched_load(source, *arguments, **options):
            if isinstance(source, bytes):
                self.keep("models", source)
            return load(source, *arguments, **options)

        def watched_define(own, graph, referenced=()):
            model = define(own, graph, referenced)
            kind = str(
                [(each["type"], len(each["inputs"])) for each in graph["operations"]]
                + [graph["operands"][0]["type"]]
            )
            self.keep("nnapi", nnapi_calls(graph, referenced), kind)
            return model

        def watched_start(own, *arguments):
            for each in arguments:
                if (
                    isinstance(each, Path)
                    and each.suffix.lower() in (".npy", ".y4m")
                    and each.is_file()
                ):
                    self.keep("inputs", each.read_bytes())
            return start(own, *arguments)

        patch.setattr(fuselet, "load", watched_load)
        patch.setattr(library, "define", watched_define)
        patch.setattr(command, "start", watched_start)
