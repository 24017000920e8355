"""`python -m fuselet.chat`, on a small decoder with a tokenizer of bytes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fuselet
from chat_model import save_chat_model
from fuselet.chat import Conversation, Sampler, find_model


@pytest.fixture
def folder(tmp_path):
    return save_chat_model(tmp_path)


def chat(*arguments, text):
    command = [sys.executable, "-m", "fuselet.chat", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(fuselet.__file__).parents[1])}
    return subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", env=environment
    )


def test_a_later_turn_continues_the_models_own_template(folder):
    conversation = Conversation(*find_model(folder))
    first = "".join(conversation.reply("Hi", Sampler(0), 5))
    second = "".join(conversation.reply("Why", Sampler(0), 4))
    decoder = fuselet.Decoder(folder / "model.onnx")
    tokens = [int(decoder.feed(conversation.tokenizer.encode(f"u:Hi;a:{first};u:Why;a:")).argmax())]
    while len(tokens) < 4:
        tokens.append(int(decoder.feed(tokens[-1]).argmax()))
    assert (len(first), second) == (5, conversation.tokenizer.decode(tokens))


def test_a_seed_repeats_a_conversation_until_the_context_is_full(folder):
    runs = [
        chat(folder, "--seed", 3, "--max-tokens", 20, text="Hi\r\n\nWhy\nSo\nNo\n")
        for _ in range(2)
    ]
    assert runs[0].stdout == runs[1].stdout
    assert len(runs[0].stdout.splitlines()) >= 2
    assert runs[0].returncode == 1
    assert "past the context of 64" in runs[0].stderr.splitlines()[-1]


def test_a_folder_without_a_model_is_named(tmp_path):
    run = chat(tmp_path, text="")
    assert (run.returncode, run.stderr.count("has no model.onnx")) == (1, 1)


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.1, 0.6, 0.3]),
        (1, 0.8, [0, 2 / 3, 1 / 3]),
        (0.5, 1, [1 / 46, 36 / 46, 9 / 46]),
        (0, 1, [0, 1, 0]),
    ],
)
def test_tokens_are_drawn_by_their_probabilities(temperature, top_p, expected):
    sample = Sampler(temperature, top_p, np.random.default_rng(0))
    drawn = [sample(np.log(np.float32([1, 6, 3]))) for _ in range(4000)]
    np.testing.assert_allclose(np.bincount(drawn, minlength=3) / 4000, expected, atol=0.025)
