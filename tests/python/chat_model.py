"""A small decoder with random weights, a tokenizer of letters and a chat template."""

import json

from onnx_import.harness import Cases
from onnx_import.llama import WORDS, Llama

TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}:{{ message.content }};{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def save_chat_model(folder):
    Llama(Cases(0), "grouped").save(folder)
    letters = [chr(code) for code in [*range(32, 127), *range(0x430, 0x430 + WORDS - 96)]]
    vocabulary = {word: token for token, word in enumerate(["<end>", *letters])}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    files = {
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "model": model,
            "decoder": {"type": "Fuse"},
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": "<end>",
            "chat_template": TEMPLATE,
        },
        "genai_config.json": {"model": {"context_length": 64}},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder
