"""What a plan gives for a shape must not depend on the shapes that it was made for."""

import random

import numpy as np

import fuselet


def load(content):
    """A longer list of sizes may ask for any amount of memory."""
    return fuselet.load(content, threads=1, limits={"max_memory_bytes": 1 << 28})


def outcome(model, feeds):
    """Of a model or a file: the outputs with their very bits, or None for a refusal."""
    try:
        model = load(model) if isinstance(model, bytes) else model
        outputs = model.session().run(feeds)
    except fuselet.Error:
        return None
    return [(y.dtype, y.shape, y.tobytes()) for y in outputs.values()]


def resized(feeds, draw):
    """Changes one extent: in all axes that have it, which most models allow, or in a single one."""
    axes = [(name, axis) for name, x in feeds.items() for axis in range(np.ndim(x))]
    name, axis = draw.choice(axes)
    old = feeds[name].shape[axis]
    new = draw.choice([0, 1, 2, max(old - 1, 0), old + 1, old + 1, old + 2, 2 * old, old + 17])
    if draw.random() < 0.7:
        changed = [(name, axis) for name, axis in axes if feeds[name].shape[axis] == old]
    else:
        changed = [(name, axis)]
    return {
        name: np.resize(x, [new if (name, i) in changed else n for i, n in enumerate(np.shape(x))])
        for name, x in feeds.items()
    }


def run_with_open_extents(opened, feeds):
    """`opened(feeds)` is a model file in which all extents of the inputs are open. This gives its
    outputs, and goes on to other shapes, for which it must give just what a new model does."""
    content = opened(feeds)
    model = load(content)
    outputs = {name: y.copy() for name, y in model.run(feeds).items()}
    draw = random.Random(len(content))
    is_small = all(
        np.prod(np.add(np.shape(x), 1)) < 50_000 for x in (*feeds.values(), *outputs.values())
    )
    for _ in range(4 if is_small and any(np.ndim(x) for x in feeds.values()) else 0):
        other = resized(feeds, draw)
        shapes = [np.shape(x) for x in other.values()]
        assert outcome(model, other) == outcome(opened(other), other), shapes
    return outputs
