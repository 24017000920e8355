"""Measures a decoder beside PyTorch, and an encoder on new lengths, on an NVIDIA GPU."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import capture, in_turns

import fuselet

PROMPT, CONTEXT = 64, 256


def compare_decoders(folder: Path) -> None:
    """Both sides take a token from the host, and give it the logits."""
    decoder = fuselet.Decoder(folder / "model_q4.onnx", CONTEXT, backend="opencl")
    decoder.feed(range(PROMPT))

    def ours() -> None:
        if decoder.length == CONTEXT:
            decoder.rewind(PROMPT)
        decoder.feed(1)

    config = transformers.AutoConfig.from_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_config(config).half().cuda().eval()
    cache = transformers.StaticCache(config=config, max_cache_len=CONTEXT)
    source = torch.ones(1, 1, dtype=torch.long)
    token = source.cuda()
    place = {
        "position_ids": torch.full_like(token, PROMPT),
        "attention_mask": torch.ones(1, 1, 1, CONTEXT, dtype=torch.bool, device="cuda"),
    }
    graph, logits = capture(lambda: network(token, past_key_values=cache, **place).logits.float())
    replays = 0

    def theirs() -> None:
        nonlocal replays
        # The cache counts its tokens on the device.
        if (replays := replays + 1) % (CONTEXT - PROMPT) == 0:
            cache.reset()
        token.copy_(source)
        graph.replay()
        logits.cpu()

    times = in_turns([ours, theirs])
    print(f"A token takes {times[0]:.2f} ms, and {times[1]:.2f} ms on PyTorch in fp16:", end=" ")
    print(f"{times[1] / times[0]:.2f}x.")


def compare_lengths(path: Path) -> None:
    model = fuselet.load(path, backend="opencl")

    def seconds(length: int) -> float:
        feeds = {each.name: np.ones((1, length), np.int64) for each in model.inputs}
        start = time.perf_counter()
        model.run(feeds)
        return time.perf_counter() - start

    seconds(128)
    lengths = np.random.default_rng(0).permutation(np.arange(8, 128))
    new, repeat = zip(*((seconds(length), seconds(length)) for length in lengths), strict=True)
    ratio = statistics.geometric_mean(np.divide(new, repeat))
    print(f"A new length takes {ratio:.2f} times a repeat's {np.median(repeat) * 1e3:.2f} ms,")
    print(f"and {max(new) * 1e3:.2f} ms at most.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder with smollm2/ and minilm/")
    models = parser.parse_args().models
    compare_lengths(models / "minilm/model.onnx")
    with torch.no_grad():
        compare_decoders(models / "smollm2")


if __name__ == "__main__":
    main()
