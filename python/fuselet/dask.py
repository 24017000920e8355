"""Maps a model over a Dask array or bag. It needs the package's extra `dask`."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import dask.bag
import numpy as np
from numpy.typing import NDArray

from ._core import Error, Model
from ._pickling import restore

__all__ = ["map_array", "map_bag"]

_Arrays = dict[str, NDArray[Any]]
_MOST_MODELS = 4
# A model has all of its worker's threads, so tasks take turns.
_turn = threading.Lock()
_models: OrderedDict[str, Model] = OrderedDict()


def _forget_the_turn() -> None:
    """A child of fork lacks the thread that may hold it."""
    global _turn
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_forget_the_turn)


def _worker_threads() -> int | None:
    try:
        from distributed import get_worker

        return int(get_worker().state.nthreads)
    except (ImportError, ValueError):  # A local scheduler has the whole machine.
        return None


@dataclass(frozen=True)
class _Parcel:
    """A model on its way to the workers, which only those that run it unpack."""

    key: str
    source: Any
    options: dict[str, Any]

    def run(self, inputs: Mapping[str, Any]) -> _Arrays:
        """From the model's initial state, so that a task gives the same on any worker."""
        with _turn:
            if self.key not in _models:
                options = {"threads": _worker_threads()} | self.options
                _models[self.key] = restore(self.source, options)
            _models.move_to_end(self.key)
            if len(_models) > _MOST_MODELS:
                _models.popitem(last=False)
            _models[self.key].reset()
            return _models[self.key].run(inputs)


def _parcel_of(model: Model) -> Any:
    """As one node of the graph, so that it travels to each worker once."""
    source, options = model._recipe()
    key = f"fuselet-{dask.base.tokenize(source, options)}"
    return dask.delayed(_Parcel(key, source, options), name=key, traverse=False)


def _by_name(names: list[str], inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    if len(names) != 1:
        raise Error(f"the model takes {names}, so give a dict by input name")
    return {names[0]: inputs}


def _run_block(parcel: _Parcel, batch: int | None, inputs: _Arrays) -> _Arrays:
    if batch is None:
        return parcel.run(inputs)
    count = len(next(iter(inputs.values())))
    # The last row stands in for those that a fixed batch lacks.
    batches = np.minimum(np.arange(count + -count % batch), count - 1).reshape(-1, batch)
    parts = [parcel.run({name: each[rows] for name, each in inputs.items()}) for rows in batches]
    return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}


def _run_items(
    items: Iterable[Any], parcel: _Parcel, names: list[str], prepare: Callable[[Any], Any] | None
) -> list[_Arrays]:
    return [parcel.run(_by_name(names, prepare(item) if prepare else item)) for item in items]


def map_bag(model: Model, bag: Any, prepare: Callable[[Any], Any] | None = None) -> Any:
    """A bag with the dict of outputs for each item.

    An item, or what `prepare` makes of it, is a dict of inputs, or the array of the only one.
    """
    names = [tensor.name for tensor in model.inputs]
    return bag.map_partitions(_run_items, _parcel_of(model), names, prepare)


def map_array(model: Model, inputs: Any) -> dict[str, Any]:
    """A Dask array for each output, by name. The first axis of all arrays is the batch.

    `inputs` is a dict of arrays, or the array of the only input. The model runs once here, on
    zeros, to learn the outputs' shapes.
    """
    arrays = {
        name: dask.array.asarray(array)
        for name, array in _by_name([tensor.name for tensor in model.inputs], inputs).items()
    }
    lengths = {array.shape[0] if array.ndim else np.nan for array in arrays.values()}
    if len(lengths) != 1 or np.isnan(lengths.pop()):
        raise Error("the arrays' first axes must have one known length")
    fixed = [each.shape[0] for each in model.inputs if each.shape and 0 not in each.dynamic_axes]
    batch = fixed[0] if fixed else None
    zeros = {name: np.zeros((batch or 1, *a.shape[1:]), a.dtype) for name, a in arrays.items()}
    samples = model.session().run(zeros)
    for name, sample in samples.items():
        if sample.shape[:1] != (batch or 1,):
            raise Error(f"output {name!r} has no batch axis, so use map_bag")

    sizes = tuple(size for size in next(iter(arrays.values())).chunks[0] if size)
    if not sizes:
        return {name: dask.array.from_array(sample[:0]) for name, sample in samples.items()}
    blocks = {
        name: array.rechunk((sizes, *array.shape[1:])).to_delayed().ravel()
        for name, array in arrays.items()
    }
    parcel = _parcel_of(model)
    results = [
        dask.delayed(_run_block)(parcel, batch, {name: each[i] for name, each in blocks.items()})
        for i in range(len(sizes))
    ]
    return {
        name: dask.array.concatenate(
            [
                dask.array.from_delayed(result[name], (size, *sample.shape[1:]), sample.dtype)
                for result, size in zip(results, sizes, strict=True)
            ]
        )
        for name, sample in samples.items()
    }
