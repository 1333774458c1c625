"""Records ONNX Runtime's sessions and calls, in the format of docs/watch.md. No fault here may reach the program."""

from __future__ import annotations

import functools
import json
import mmap
import os
import random
import struct
import sys
import tempfile
import threading
import time
import weakref
import zlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable

    Method = Callable[..., Any]

IMPORT, CREATION, FIRST_CALL, CALL = 1, 2, 3, 4
SPAN = struct.Struct("<HHIddfI")
PAGE = 1 << 16
SPANS_A_PAGE = PAGE // SPAN.size
# So many spans are of one call each, and as many more of a thousand. After that each session's last one grows.
SINGLE_SPANS = 100_000
MOST_PROCESSES, MOST_SESSIONS, MOST_ERRORS = 2000, 1000, 20
# Of single inputs, in all the different shapes of a process.
MOST_SIZES = 20_000
# The sample of a session's calls: its first run of them, and others at random.
RUNS, RUN = 4, 4
MOST_INPUT_BYTES, MOST_MODEL_BYTES = 256 << 20, 2 << 30
SETTINGS = (
    "intra_op_num_threads",
    "inter_op_num_threads",
    "execution_mode",
    "graph_optimization_level",
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
)
ENGINE_CACHE = "ORT_TENSORRT_ENGINE_CACHE_ENABLE"
now = time.perf_counter


class Log:
    """One process's files. Spans go through a memory map, so that a process that is killed loses none."""

    def __init__(self, folder: str) -> None:
        self.folder, self.epoch = folder, time.time() - now()
        self.known: list[dict[str, Any]] = []
        self.begin()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.begin)

    def begin(self) -> None:
        self.lock = threading.RLock()
        self.stem: str | None = None
        self.spans = 0
        self.pages: list[mmap.mmap] = []
        self.growing: dict[tuple[int, int], list[Any]] = {}

    def path(self, ending: str) -> str:
        if self.stem is None:
            events = os.path.join(self.folder, "events")
            if len(os.listdir(events)) > 2 * MOST_PROCESSES:
                raise OverflowError
            self.stem = os.path.join(events, f"{os.getpid()}-{os.urandom(4).hex()}")
            # A forked process goes on with its parent's sessions.
            for fact in self.known:
                self.tell(fact)
        return self.stem + ending

    def tell(self, fact: dict[str, Any], is_lasting: bool = False) -> None:
        # Opened each time, since programs close files that they do not know.
        with self.lock, open(self.path(".jsonl"), "a", encoding="ascii") as file:
            file.write(json.dumps(fact, default=str) + "\n")
        if is_lasting:
            self.known.append(fact)

    def span(self, kind: int, session: int, shape: int, span: tuple[float, float]) -> None:
        with self.lock:
            self.locked_span(kind, session, shape, span)

    def locked_span(self, kind: int, session: int, shape: int, span: tuple[float, float]) -> None:
        begun, ended = span
        place, count, seconds = self.spans, 1, ended - begun
        if place >= SINGLE_SPANS:
            last = self.growing.get((kind, session))
            if last is not None and (last[1] < 1000 or place >= 2 * SINGLE_SPANS):
                place, count, begun, seconds = last[0], last[1] + 1, last[2], last[3] + seconds
            self.growing[kind, session] = [place, count, begun, seconds]
        page, offset = place // SPANS_A_PAGE, place % SPANS_A_PAGE * SPAN.size
        if place == self.spans:
            if page == len(self.pages):
                self.grow()
            self.spans += 1
        begun, ended = (self.epoch + begun) * 1e3, (self.epoch + ended) * 1e3
        SPAN.pack_into(self.pages[page], offset, kind, session, count, begun, ended, seconds * 1e3, shape)

    def grow(self) -> None:
        # Really written: a full disk would otherwise end the program when the page is first touched.
        with open(self.path(".spans"), "a+b") as file:
            file.write(bytes(PAGE))
            file.flush()
            page = mmap.mmap(file.fileno(), PAGE, offset=PAGE * len(self.pages))
        # Each map holds a file open, so only those stay in which a span may still grow.
        if self.pages and self.spans <= SINGLE_SPANS:
            self.pages[-1].close()
        self.pages.append(page)


class Tally:
    """All the sessions of one model with the same options."""

    def __init__(self, number: int) -> None:
        self.number, self.calls, self.is_lost = number, 0, False
        self.shapes: dict[int, int] = {}
        self.slot: int | None = None
        self.files: dict[tuple[int, int], str] = {}


class Recorder:
    def __init__(self, log: Log, keeps_inputs: bool, runtime: Any, loaded_libraries: Callable[[], list[str]]) -> None:
        self.log, self.keeps_inputs, self.runtime = log, keeps_inputs, runtime
        self.loaded_libraries = loaded_libraries
        self.tallies: dict[str, Tally] = {}
        # By session, its tally and whether it has yet to run; by options and by binding, what was added to them.
        self.sessions: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
        self.added: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
        self.errors, self.sizes, self.random = 0, 0, random.Random(0)
        self.libraries: set[str] = set()

    def attach(self) -> None:
        session, options, binding = self.runtime.InferenceSession, self.runtime.SessionOptions, self.runtime.IOBinding
        around(session, "__init__", self.created, self.failed)
        around(session, "set_providers", self.providers_set, self.failed)
        around(session, "_create_inference_session", None, self.failed)
        around(session, "run", self.ran, self.failed)
        around(session, "run_with_ort_values", self.ran, self.failed)
        around(session, "run_with_iobinding", self.ran_bound, self.failed)
        for method in ("bind_cpu_input", "bind_ortvalue_input", "bind_input"):
            around(binding, method, self.bound)
        around(binding, "clear_binding_inputs", lambda span, binding: self.added.pop(binding, None))
        for method in dir(options):
            if method.startswith("add_") or method == "register_custom_ops_library":
                around(options, method, functools.partial(self.option_added, method))

    def failed(self, error: Exception) -> None:
        self.errors += 1
        if self.errors <= MOST_ERRORS:
            self.log.tell({"fact": "error", "text": text_of(error)})
            self.tell_libraries()

    def tell_libraries(self) -> None:
        """A program may load CUDA by its full path, from a folder that is on no search path."""
        new = [file for file in self.loaded_libraries() if file not in self.libraries]
        self.libraries.update(new)
        if new:
            self.log.tell({"fact": "libraries", "files": new}, is_lasting=True)

    def option_added(self, method: str, span: Any, options: Any, *given: Any, **named: Any) -> None:
        added, given = self.added.setdefault(options, {}), (*given, *named.values())
        if method == "add_session_config_entry":
            added.setdefault("entries", {})[given[0]] = given[1]
        elif method == "register_custom_ops_library":
            added.setdefault("custom_ops", []).append(os.path.abspath(given[0]))
        elif method.startswith("add_provider"):
            name = given[0] if isinstance(given[0], str) else given[0][0].ep_name
            added.setdefault("providers", []).append((name, given[1]))
        else:
            added.setdefault("others", {})[method] = True

    def created(
        self,
        span: tuple[float, float],
        session: Any,
        path_or_bytes: Any = None,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **others: Any,
    ) -> None:
        defaults = self.runtime.SessionOptions()
        added = self.added.get(sess_options, {}) if sess_options is not None else {}
        values = {name: getattr(defaults if sess_options is None else sess_options, name) for name in SETTINGS}
        options = {name: str(value) for name, value in values.items() if value != getattr(defaults, name)}
        setup = {
            "model": self.model(path_or_bytes),
            "options": {**options, **added.get("entries", {})},
            "custom_ops": added.get("custom_ops", []),
            "not_replayed": [*added.get("others", ()), *(key for key in others if key == "disabled_optimizers")],
        }
        self.sessions[session] = [None, True, setup]
        self.recreated(span, session, providers or added.get("providers"), provider_options)

    def providers_set(self, span: Any, session: Any, *given: Any, **named: Any) -> None:
        # `run` does this by itself when a provider fails, and then tries again. That is all one call.
        error, tally = sys.exc_info()[1], self.sessions[session][0]
        if error is None or type(error).__name__ != "EPFail" or not getattr(session, "_enable_fallback", False):
            return self.recreated(span, session, *given, **named)
        if tally is not None and not tally.is_lost:
            tally.is_lost, providers = True, list(session.get_providers())
            self.log.tell({"fact": "lost", "session": tally.number, "providers": providers, "text": text_of(error)})
            self.tell_libraries()

    def recreated(self, span: Any, session: Any, providers: Any = None, provider_options: Any = None) -> None:
        requested = []
        for place, provider in enumerate(providers or ()):
            name, options = provider if isinstance(provider, tuple) else (provider, {})
            options = provider_options[place] if provider_options and place < len(provider_options) else options
            # TensorRT reads its variables only if it is given no options.
            if name == "TensorrtExecutionProvider" and not options and ENGINE_CACHE in os.environ:
                options = {"trt_engine_cache_enable": os.environ[ENGINE_CACHE] or "0"}
            requested.append({"name": str(name), "options": {str(key): str(options[key]) for key in options or {}}})
        state = self.sessions[session]
        setup = {**state[2], "requested": requested, "providers": list(session.get_providers())}
        key = json.dumps(setup, sort_keys=True)
        with self.log.lock:
            is_new = key not in self.tallies and len(self.tallies) < MOST_SESSIONS
            if is_new:
                self.tallies[key] = Tally(len(self.tallies))
                search = os.environ.get("PATH" if os.name == "nt" else "LD_LIBRARY_PATH", "").split(os.pathsep)
                search = [os.path.abspath(folder) for folder in search if folder]
                fact = {"fact": "session", "session": self.tallies[key].number, "setup": setup, "search": search}
                self.log.tell(fact, is_lasting=True)
            tally = self.tallies.get(key)
        state[:2] = tally, True
        self.log.span(CREATION, MOST_SESSIONS if tally is None else tally.number, 0, span)
        if is_new:
            self.tell_libraries()

    def model(self, source: Any) -> dict[str, Any]:
        """A copy is kept of one that will be gone: bytes, or a temporary file that the program made."""
        if isinstance(source, bytes):
            name, data = None, source
        else:
            path = os.path.abspath(os.fsdecode(source))
            about = os.stat(path)
            model = {"path": path, "bytes": about.st_size}
            is_new = about.st_mtime >= os.stat(os.path.join(self.log.folder, ".gitignore")).st_mtime
            is_new = is_new and about.st_size < MOST_MODEL_BYTES
            if not is_new or not path.startswith(tempfile.gettempdir() + os.sep):
                return model
            with open(path, "rb") as file:
                name, data = path, file.read()
        copy = f"{zlib.crc32(data):08x}-{len(data)}.{'ort' if data[4:8] == b'ORTM' else 'onnx'}"
        is_kept = os.path.exists(os.path.join(self.log.folder, "models", copy))
        is_kept = is_kept or self.keep("models", copy, len(data), MOST_MODEL_BYTES, lambda file: file.write(data))
        return {"path": name, "bytes": len(data), "copy": copy if is_kept else None}

    def keep(self, folder: str, name: str, size: int, limit: int, write: Method) -> bool:
        folder = os.path.join(self.log.folder, folder)
        staged = os.path.join(folder, f"{name}.{os.getpid()}.part")
        try:
            if size + sum(entry.stat().st_size for entry in os.scandir(folder)) > limit:
                return False
            with open(staged, "wb") as file:
                write(file)
            os.replace(staged, os.path.join(folder, name))
        except (OSError, ValueError):
            return False
        return True

    def bound(self, span: Any, binding: Any, name: str, *given: Any, **named: Any) -> None:
        # `bind_input` takes an address: its device, number, type and shape come before that.
        value = (*given, *named.values())[0]
        if len(given) + len(named) > 1:
            value = Elsewhere(named["shape"] if "shape" in named else given[3])
        self.added.setdefault(binding, {})[name] = value

    def ran_bound(self, span: Any, session: Any, iobinding: Any, *others: Any, **named: Any) -> None:
        self.ran(span, session, None, self.added.get(iobinding, {}))

    def ran(
        self, span: Any, session: Any, output_names: Any = None, feed: Any = None, *rest: Any, **named: Any
    ) -> None:
        state = self.sessions[session]
        tally, kind, state[1] = state[0], FIRST_CALL if state[1] else CALL, False
        if tally is None:
            return self.log.span(kind, MOST_SESSIONS, 0, span)
        if feed is None:
            feed = named.get("input_feed") or named.get("input_dict_ort_values") or {}
        # The quick way is for arrays alone.
        try:
            key = 0
            for name, value in feed.items():
                key = hash((key, name, value.shape + ()))
        except (AttributeError, TypeError):
            key = 0
            for name, value in feed.items():
                key = hash((key, name, shape_of(value)))
        with self.log.lock:
            shape = tally.shapes.get(key)
            if shape is None:
                shape = self.new_shape(tally, key, feed)
            call, tally.calls = tally.calls, tally.calls + 1
            self.log.locked_span(kind, tally.number, shape, span)
            if call % RUN == 0:
                run = call // RUN
                slot = run if run < RUNS else 1 + int(self.random.random() * run)
                tally.slot = slot if slot < RUNS else None
            if tally.slot is not None:
                self.sample(tally, (tally.slot, call % RUN), call, feed)
        # cuDNN loads its parts only now.
        if call == 0:
            self.tell_libraries()

    def new_shape(self, tally: Tally, key: int, feed: Any) -> int:
        """Its number from 1, or 0 once there are too many."""
        if self.sizes >= MOST_SIZES:
            return 0
        self.sizes += len(feed)
        shape = tally.shapes[key] = len(tally.shapes) + 1
        fact = {"fact": "shape", "session": tally.number, "shape": shape, "inputs": described(feed)}
        self.log.tell(fact, is_lasting=True)
        return shape

    def sample(self, tally: Tally, slot: tuple[int, int], call: int, feed: Any) -> None:
        inputs, name = described(feed), f"{os.path.basename(self.log.path(''))}-{tally.number}-{call}.npz"
        is_kept = False
        if self.keeps_inputs:
            numpy = sys.modules["numpy"]
            replaced = tally.files.pop(slot, "")
            if replaced.startswith(os.path.basename(self.log.path(""))):
                os.remove(os.path.join(self.log.folder, "inputs", replaced))
            arrays = [array_of(numpy, value) for value in feed.values()]
            for own, array in zip(inputs, arrays):
                own["kept"] = array is not None
            kept = [array for array in arrays if array is not None]
            size = sum(array.nbytes for array in kept)
            is_kept = bool(kept) and self.keep(
                "inputs", name, size, MOST_INPUT_BYTES, lambda to: numpy.savez(to, *kept)
            )
            tally.files.update({slot: name} if is_kept else {})
        sample = {"call": call, "inputs": inputs, "file": name if is_kept else None}
        self.log.tell({"fact": "sample", "session": tally.number, "slot": RUN * slot[0] + slot[1], "sample": sample})


class Elsewhere:
    """An input of which only the shape can be seen."""

    def __init__(self, shape: Any) -> None:
        self.shape = tuple(map(int, shape))


def text_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:4000]


def shape_of(value: Any) -> tuple[int, ...]:
    shape = getattr(value, "shape", None)
    if shape is not None:
        return tuple(shape() if callable(shape) else shape)
    return (len(value), *(shape_of(value[0]) if value else ())) if isinstance(value, (list, tuple)) else ()


def described(feed: Any) -> list[dict[str, Any]]:
    return [{"name": name, "dims": shape_of(value)} for name, value in feed.items()]


def array_of(numpy: Any, value: Any) -> Any:
    try:
        if hasattr(value, "device_name"):
            value = value.numpy()
        array = numpy.asarray(value)
        if array.dtype == object and all(isinstance(text, str) for text in array.flat):
            return array.astype(str)
        return array if array.dtype.kind in "biufUS" else None
    except Exception:
        return None


def around(owner: Any, name: str, done: Method | None, failed: Method | None = None) -> None:
    """Has `done` called with the method's span of time and its arguments, or `failed` with its error."""
    method = getattr(owner, name, None)
    if method is None:
        return

    @functools.wraps(method)
    def watched(*given: Any, **named: Any) -> Any:
        begun = now()
        try:
            result = method(*given, **named)
        except Exception as error:
            try:
                if failed is not None:
                    failed(error)
            except Exception:
                pass
            raise
        try:
            if done is not None:
                done((begun, now()), *given, **named)
        except Exception:
            pass
        return result

    setattr(owner, name, watched)


def start(
    folder: str,
    keeps_inputs: bool,
    runtime: Any,
    span: tuple[float, float],
    error: Exception | None,
    loaded_libraries: Callable[[], list[str]],
) -> None:
    log = Log(folder)
    log.span(IMPORT, 0, 0, span)
    recorder = Recorder(log, keeps_inputs, runtime, loaded_libraries)
    if error is not None:
        return recorder.failed(error)
    package = os.path.join(os.path.dirname(os.path.abspath(runtime.__file__)), "capi")
    found = {"folder": package, "version": runtime.__version__, "available": runtime.get_available_providers()}
    log.tell({"fact": "runtime", "runtime": found}, is_lasting=True)
    recorder.attach()
