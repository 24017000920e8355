"""Runs a program with Fuselet in the place of ONNX Runtime and LiteRT.

usage: python -m fuselet.compat script.py [arguments]
       python -m fuselet.compat -m module [arguments]
"""

import runpy
import sys
from pathlib import Path

from . import install


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case [script, *_] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"fuselet.compat: there is no script {script}")
            sys.argv = arguments
            # As with `python script.py`, the script's folder takes the place of the working one.
            if sys.path[0] == str(Path.cwd()):
                del sys.path[0]
            sys.path.insert(0, str(Path(script).resolve().parent))
            install()
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
