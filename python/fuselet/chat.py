"""Talks with a language model: `python -m fuselet.chat FOLDER`. It needs the extra `chat`."""

import argparse
import itertools
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Decoder, Error


@dataclass
class Sampler:
    """Draws a token from the likeliest ones that together have a probability of `top_p`."""

    # 0 always takes the likeliest.
    temperature: float = 0.7
    top_p: float = 0.9
    generator: np.random.Generator = field(default_factory=np.random.default_rng)

    def __call__(self, logits: NDArray[np.float32]) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        weights = np.exp((logits.astype(np.float64) - logits.max()) / self.temperature)
        weights /= weights.sum()
        # All that lie below this together have less than 1 - top_p, so they need no sorting.
        candidates = np.flatnonzero(weights >= (1 - self.top_p) / len(weights))
        candidates = candidates[np.argsort(-weights[candidates], kind="stable")]
        totals = np.cumsum(weights[candidates])
        totals = totals[: np.searchsorted(totals, self.top_p) + 1]
        return int(candidates[np.searchsorted(totals, self.generator.random() * totals[-1])])


class Conversation:
    """Writes the turns in the model's own template, and feeds only what is new of them."""

    def __init__(self, model: Path, folder: Path, threads: int | None = None) -> None:
        from transformers import AutoTokenizer

        settings = read_settings(folder)
        self.context = settings.get("context_length") or settings.get("max_position_embeddings")
        self.decoder = Decoder(model, self.context, threads)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        if not self.tokenizer.chat_template:
            raise Error(f"{folder} has no chat template; choose a model that is tuned for chat")
        self.ends = {self.tokenizer.eos_token_id, *np.ravel(settings.get("eos_token_id", []))}
        self.messages: list[dict[str, str]] = []
        # Those that the decoder holds.
        self.tokens: list[int] = []

    def feed(self, tokens: list[int]) -> NDArray[np.float32]:
        logits = self.decoder.feed(tokens)
        self.tokens += tokens
        return logits

    def reply(self, text: str, sample: Sampler, most_tokens: int) -> Iterator[str]:
        """The answer, piece by piece."""
        messages = [*self.messages, {"role": "user", "content": text}]
        prompt = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )["input_ids"]
        # A template may write an earlier answer otherwise than the model did.
        pairs = zip(self.tokens, prompt[:-1], strict=False)
        kept = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
        self.decoder.rewind(kept)
        del self.tokens[kept:]
        logits = self.feed(prompt[kept:])
        answer = {"role": "assistant", "content": ""}
        self.messages = [*messages, answer]
        tokens: list[int] = []
        while len(tokens) < most_tokens and (token := sample(logits)) not in self.ends:
            tokens.append(token)
            so_far = self.tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            # A character may take several tokens.
            if not so_far.endswith("\N{REPLACEMENT CHARACTER}"):
                piece, answer["content"] = so_far[len(answer["content"]) :], so_far
                yield piece
            logits = self.feed([token])


def read_settings(folder: Path) -> dict[str, Any]:
    """Those that optimum or ONNX Runtime GenAI's builder has left beside the model."""
    settings: dict[str, Any] = {}
    for name in ["config.json", "generation_config.json", "genai_config.json"]:
        if (folder / name).is_file():
            found = json.loads((folder / name).read_bytes())
            settings |= found.get("model", found)
    return settings


def find_model(path: Path) -> tuple[Path, Path]:
    """The model's file, and the folder of its tokenizer. A hub's models often lie in `onnx`."""
    if path.is_file():
        is_nested = (
            path.parent.name == "onnx" and not path.with_name("tokenizer_config.json").exists()
        )
        return path, path.parent.parent if is_nested else path.parent
    if not path.is_dir():
        raise Error(f"{path} does not exist")
    models = [*sorted(path.glob("*.onnx")), *sorted(path.glob("onnx/*.onnx"))]
    usual = [model for model in models if model.name == "model.onnx"]
    if not usual and len(models) != 1:
        names = ", ".join(map(str, models)) or "none"
        raise Error(f"{path} has no model.onnx; give one of its .onnx files, which are {names}")
    return (usual or models)[0], path


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m fuselet.chat", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="with model.onnx and its tokenizer; or another .onnx file there")
    add("--system", metavar="TEXT", help="the system prompt")
    add(
        "--temperature", type=float, default=Sampler.temperature, help="0 takes the likeliest token"
    )
    add("--top-p", type=float, default=Sampler.top_p)
    add("--seed", type=int, help="repeats a conversation")
    add("--max-tokens", type=int, default=512, help="in one answer")
    add("--threads", type=int)
    return parser


def lines() -> Iterator[str]:
    """The user's turns, a line each, until the end of the input."""
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            yield line.strip()


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    if not (options.temperature >= 0 and 0 < options.top_p <= 1 and (options.seed or 0) >= 0):
        parser.error("--temperature and --seed must not be negative, and --top-p must be in (0, 1]")
    # Its advice is about PyTorch, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    sample = Sampler(options.temperature, options.top_p, np.random.default_rng(options.seed))
    try:
        conversation = Conversation(*find_model(options.folder), options.threads)
        if options.system:
            conversation.messages.append({"role": "system", "content": options.system})
        for line in lines():
            for piece in conversation.reply(line, sample, options.max_tokens):
                print(piece, end="", flush=True)
            print(flush=True)
    except ImportError as error:
        sys.exit(f"{error}. Install Fuselet with its extra: pip install '.[chat]'")
    except (Error, OSError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
