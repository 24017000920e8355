"""`install` puts this folder first on `sys.path`. Its modules have the real packages' names, and
its `.egg-info` files answer the programs that ask which release of those is installed."""

import pkgutil
import sys
from collections.abc import Mapping
from types import ModuleType


def adopt(name: str, submodules: Mapping[str, ModuleType], folders: list[str]) -> None:
    """Makes the module `name` a package with these submodules. It finds any other, such as the
    tools that rewrite models, in the real package if that is installed, and then in `folders`."""
    package = sys.modules[name]
    package.__path__ = pkgutil.extend_path([], name) + folders
    if package.__spec__ is not None:
        package.__spec__.submodule_search_locations = package.__path__
    for submodule, module in submodules.items():
        sys.modules[f"{name}.{submodule}"] = module
        if "." not in submodule:
            setattr(package, submodule, module)
