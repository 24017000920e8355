"""A pickled model is its source and its options. Stored pickles name `restore`, so that stays."""

import copyreg
from typing import Any

from ._builder import GraphBuilder
from ._core import Model, load


def restore(source: bytes | str | tuple[Any, ...], options: dict[str, Any]) -> Model:
    """`source` is a file's bytes, the path of one with external weights, or a builder's calls."""
    if not isinstance(source, tuple):
        return load(source, **options)
    builder = GraphBuilder()
    for call in source:
        builder._call(*call)
    return builder.build(**options)


def register() -> None:
    copyreg.pickle(Model, lambda model: (restore, model._recipe()))
