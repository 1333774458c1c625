"""Waits for `import onnxruntime`, and loads the recorder only then.

As a script it starts a program in a Python that ignores PYTHONPATH. Its arguments are a script, `-m MODULE` or
`-c CODE`, and the program's own.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
LIBRARY = "epbench_recorder.dll" if os.name == "nt" else "epbench_recorder.so"


class Finder:
    def __init__(self, events: str) -> None:
        self.events, self.is_spent = events, False
        self.is_steered = "EPBENCH_WATCH_STEERING" in os.environ
        self.steering: Any = None
        self.has_twins = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "onnxruntime" or self.is_spent:
            return None
        # Other finders may ask all the finders again.
        self.is_spent = True
        try:
            import importlib.util

            spec = importlib.util.find_spec(name)
            if spec is None or spec.origin is None:
                return spec
            other = self.as_ordered(os.path.dirname(os.path.abspath(spec.origin))) if self.is_steered else None
            self.surround((other or spec).loader, other is not None)
            return other or spec
        except Exception:
            return None
        finally:
            self.is_spent = False

    def as_ordered(self, package: str) -> ModuleSpec | None:
        """The package that is to be imported in place of that one."""
        from importlib.machinery import PathFinder

        try:
            steering = beside("epbench_steer").Steering(os.path.join(HERE, LIBRARY))
            orders = steering.orders(package)
            self.steering, self.has_twins = (steering, orders["has_twins"]) if orders else (None, False)
            return PathFinder.find_spec("onnxruntime", [orders["package"]]) if orders and orders["package"] else None
        except Exception:
            return None

    def import_its_own(self, error: Exception) -> None:
        self.steering.take("note", note={"NotSwapped": {"text": f"{type(error).__name__}: {error}"}})
        self.is_steered, self.steering = False, None
        for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
            del sys.modules[name]
        import importlib.util

        spec: Any = importlib.util.find_spec("onnxruntime")
        sys.modules["onnxruntime"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["onnxruntime"])

    def surround(self, loader: Any, is_swapped: bool) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            # A frozen program has one loader for all its modules.
            del loader.exec_module
            begun = time.perf_counter()
            try:
                execute(module)
            except Exception as error:
                if is_swapped:
                    return self.import_its_own(error)
                self.record(module, begun, error)
                raise
            return self.record(module, begun, None)

        loader.exec_module = exec_module

    def record(self, module: Any, begun: float, error: Exception | None) -> None:
        ended = time.perf_counter()
        try:
            if module.__name__ != "onnxruntime":
                return
            self.mark("python-imported")
            record = beside("epbench_record")
            if self.has_twins and self.steering is not None and error is None:
                beside("epbench_twins").attach(self.steering, module, record)
            recorder = record.start(os.path.join(HERE, LIBRARY), module, (begun, ended), error)
            self.is_spent = error is None
            if recorder is not None and self.steering is not None:
                # First, so that no session is steered without it.
                beside("epbench_rebind").Rebinder(self.steering, recorder, record).attach()
                self.steering.attach(recorder, record)
        except Exception:
            pass

    def mark(self, name: str) -> None:
        """Tells how far this process got. epbench then samples its stacks, or says why it saw no session."""
        # Importing `json` would slow the start of every Python.
        library = os.path.dirname(getattr(os, "__file__", "")).replace("\\", "\\\\").replace('"', '\\"')
        try:
            with open(os.path.join(self.events, name), "ab") as file:
                file.write(f'{{"process": {os.getpid()}, "library": "{library}"}}\n'.encode(errors="replace"))
        except OSError:
            pass


def beside(name: str) -> Any:
    """A module from this folder, which is not on the program's path."""
    import importlib.util

    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(HERE, f"{name}.py"))
    module = importlib.util.module_from_spec(spec)
    exec(compiled(spec), vars(module))
    return module


def compiled(spec: Any) -> Any:
    """A module's code. It is compiled into epbench's folder, which keeps it for the next run.

    The program's threads may be importing, so its own settings for compiled files are never changed.
    """
    if getattr(sys, "pycache_prefix", None):
        return spec.loader.source_to_code(spec.loader.get_data(spec.origin), spec.origin)
    if sys.dont_write_bytecode and not os.path.exists(spec.cached):
        try:
            import py_compile

            py_compile.compile(spec.origin)
        except Exception:
            pass
    return spec.loader.get_code(spec.name)


def wait_for_import() -> None:
    if any(type(finder).__module__ in ("epbench_start", __name__) for finder in sys.meta_path):
        return
    finder = Finder(os.path.join(os.environ["EPBENCH_WATCH"], "events"))
    finder.mark("python")
    sys.meta_path.insert(0, finder)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: finder.mark("python"))


def run_program() -> None:
    import runpy

    program = type(sys)("__main__")
    sys.modules["epbench_start"], sys.modules["__main__"] = sys.modules["__main__"], program
    how, *rest = sys.argv[1:]
    # Python puts a script's folder first, unless it is isolated.
    if sys.path and sys.path[0] == HERE:
        sys.path[0] = {"-m": os.getcwd(), "-c": ""}.get(how, os.path.dirname(os.path.realpath(how)))
    if how == "-m":
        sys.argv = [how, *rest[1:]]
        runpy._run_module_as_main(rest[0])  # type: ignore[attr-defined]
    elif how == "-c":
        sys.argv = [how, *rest[1:]]
        exec(compile(rest[0], "<string>", "exec", dont_inherit=True), vars(program))
    elif how.lower().endswith((".py", ".pyw")):
        sys.argv, program.__file__ = [how, *rest], os.path.abspath(how)
        with open(how, "rb") as file:
            code = compile(file.read(), program.__file__, "exec", dont_inherit=True)
        exec(code, vars(program))
    else:
        sys.argv = [how, *rest]
        runpy.run_path(how, run_name="__main__")


if __name__ == "__main__":
    try:
        wait_for_import()
    except Exception:
        pass
    run_program()
