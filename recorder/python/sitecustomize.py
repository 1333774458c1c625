"""Runs as any Python starts: waits for `import onnxruntime`, then hands over to the program's own sitecustomize.

Even Python 2 must get through it unharmed.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 7):  # noqa: UP036
        # This folder is epbench's, which keeps what is compiled there for the next run. The program has not begun.
        _wanted = sys.dont_write_bytecode
        sys.dont_write_bytecode = bool(getattr(sys, "pycache_prefix", None))
        try:
            import epbench_start
        finally:
            sys.dont_write_bytecode = _wanted
        epbench_start.wait_for_import()
except Exception:
    pass
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _here]
_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if not str(error).rstrip("'").endswith("sitecustomize"):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _self)
