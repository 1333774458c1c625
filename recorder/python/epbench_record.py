"""Tells the recorder's library of the sessions and calls of Python's binding. No fault here may reach the program."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
import time
import weakref
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable

    Method = Callable[..., Any]

BINDS = ("bind_cpu_input", "bind_ortvalue_input", "bind_input")
SETTINGS = (
    "intra_op_num_threads",
    "inter_op_num_threads",
    "execution_mode",
    "graph_optimization_level",
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
)
ENGINE_CACHE = "ORT_TENSORRT_ENGINE_CACHE_ENABLE"
# What the library answers when a call ends, if it wants the values of its inputs, or its outputs too.
WITH_VALUES, WITH_OUTPUTS = 2, 3
now = time.perf_counter


class Library:
    """The functions of `mod.rs`. They keep the interpreter's lock, so threads take turns as they would unwatched."""

    def __init__(self, file: str) -> None:
        library = ctypes.PyDLL(file)

        def function(name: str, answer: Any, *arguments: Any) -> Any:
            own = getattr(library, f"epbench_{name}")
            own.restype, own.argtypes = answer, arguments or None
            return own

        self.tell_text = function("tell", None, ctypes.c_char_p)
        self.begin_creation, self.end_creation = function("begin_creation", None), function("end_creation", None)
        self.abandon_creation, self.abandon_call = function("abandon_creation", None), function("abandon_call", None)
        self.begin_call = function("begin_call", None, ctypes.c_void_p, ctypes.c_void_p)
        self.end_call, self.still_wanted = function("end_call", ctypes.c_int), function("still_wanted", ctypes.c_int)
        self.hand_call_over = function("hand_call_over", ctypes.c_void_p)
        self.take_call_over = function("take_call_over", None, ctypes.c_void_p)
        self.copied_inputs = function("copied_inputs", None, ctypes.c_void_p, ctypes.c_double)
        self.copied_outputs = function("copied_outputs", None, ctypes.c_void_p, ctypes.c_double)
        self.most_input_bytes = ctypes.c_size_t.in_dll(library, "EPBENCH_MOST_INPUT_BYTES").value
        self.most_text_bytes = ctypes.c_size_t.in_dll(library, "EPBENCH_MOST_TEXT_BYTES").value

    def tell(self, news: str, **fields: Any) -> None:
        self.tell_text(json.dumps({"news": news, **fields}, ensure_ascii=False, default=int).encode(errors="replace"))

    def failed(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self.tell("error", text=text_of(error))

    def imported(self, begun: float, ended: float) -> None:
        self.tell("imported", ms=(ended - begun) * 1e3, ago_ms=(now() - ended) * 1e3)


class Recorder:
    """A session is known by the `id` of the native one inside it, which copies of it share and no subclass changes."""

    def __init__(self, library: Library, runtime: Any) -> None:
        self.library, self.runtime = library, runtime
        folder = os.path.join(os.path.dirname(os.path.abspath(runtime.__file__)), "capi")
        self.seen = {"folder": folder, "version": runtime.__version__, "available": runtime.get_available_providers()}
        # By session, the part of its set-up that outlasts a change of providers.
        self.setups: dict[int, dict[str, Any]] = {}
        # By the `id` of options, what was added to them. By that of a binding, what is bound.
        self.added: dict[int, dict[str, Any]] = {}
        self.bindings: dict[int, Binding] = {}

    def attach(self) -> None:
        session, options, binding = self.runtime.InferenceSession, self.runtime.SessionOptions, self.runtime.IOBinding
        library = self.library
        wrap(self.runtime, "preload_dlls", observed, lambda span, *_, **__: library.imported(*span))
        wrap(session, "__init__", self.creating, self.created)
        wrap(session, "set_providers", self.setting_providers)
        wrap(session, "_create_inference_session", observed, None, library.failed)
        wrap(session, "run", self.calling, feed_of)
        wrap(session, "run_with_ort_values", self.calling, feed_of)
        wrap(session, "run_with_iobinding", self.calling, self.bound_feed_of)
        wrap(session, "run_async", self.calling_back)
        wrap(binding, "__init__", observed, self.binding_made)
        for method in BINDS:
            wrap(binding, method, observed, self.bound, library.failed)
        wrap(binding, "clear_binding_inputs", observed, lambda span, own: self.bindings[id(own)].inputs.clear())
        for method in ("bind_output", "bind_ortvalue_output"):
            wrap(binding, method, observed, self.output_bound)
        wrap(binding, "clear_binding_outputs", observed, lambda span, own: self.bindings[id(own)].outputs.clear())
        wrap(binding, "synchronize_inputs", observed, functools.partial(self.copied, library.copied_inputs))
        for method in ("synchronize_outputs", "copy_outputs_to_cpu"):
            wrap(binding, method, observed, functools.partial(self.copied, library.copied_outputs))
        for method in dir(options):
            if method.startswith(("add_", "set_provider")) or method == "register_custom_ops_library":
                wrap(options, method, observed, functools.partial(self.option_added, method))

    def option_added(self, method: str, span: Any, options: Any, *given: Any, **named: Any) -> None:
        if id(options) not in self.added:
            keep_beside(options, self.added, {})
        added = self.added[id(options)]
        added.setdefault("calls", []).append((method, given, named))
        given = (*given, *named.values())
        if method == "add_session_config_entry":
            added.setdefault("entries", {})[given[0]] = given[1]
        elif method == "register_custom_ops_library":
            added.setdefault("custom_ops", []).append(os.path.abspath(given[0]))
        elif method.startswith("add_provider"):
            name = given[0] if isinstance(given[0], str) else given[0][0].ep_name
            added.setdefault("providers", []).append((name, given[1]))
        else:
            added.setdefault("others", {})[method] = True

    def creating(self, method: Method, created: Method) -> Method:
        def watched(*given: Any, **named: Any) -> Any:
            self.library.begin_creation()
            try:
                result = method(*given, **named)
                self.library.end_creation()
                quietly(created, *given, **named)
                return result
            except BaseException as error:
                quietly(self.library.failed, error)
                raise
            finally:
                self.library.abandon_creation()

        return watched

    def created(
        self,
        session: Any,
        path_or_bytes: Any = None,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **others: Any,
    ) -> None:
        setup = self.setup_of(sess_options)
        setup["not_replayed"].extend(key for key in others if key == "disabled_optimizers")
        providers = providers or self.added.get(id(sess_options), {}).get("providers")
        self.tell_creation(setup, session, providers, provider_options)

    def setup_of(self, options: Any) -> dict[str, Any]:
        defaults, added = self.runtime.SessionOptions(), self.added.get(id(options), {})
        options = defaults if options is None else options
        values = {name: getattr(options, name) for name in SETTINGS}
        changed = {name: str(value) for name, value in values.items() if value != getattr(defaults, name)}
        saves = ["optimized_model_filepath"] if options.optimized_model_filepath else []
        return {
            "options": {**changed, **added.get("entries", {})},
            "custom_ops": list(added.get("custom_ops", ())),
            "not_replayed": [*added.get("others", ()), *saves],
            "is_profiled": options.enable_profiling,
        }

    def setting_providers(self, method: Method) -> Method:
        def watched(session: Any, *given: Any, **named: Any) -> Any:
            old, error = id(getattr(session, "_sess", None)), sys.exc_info()[1]
            setup = self.setups.get(old, {})
            # `run` does this by itself when a provider fails, and then tries again. That is all one call.
            if error is None or type(error).__name__ != "EPFail" or not getattr(session, "_enable_fallback", False):
                return self.creating(method, functools.partial(self.tell_creation, setup))(session, *given, **named)
            result = method(session, *given, **named)
            quietly(self.tell_loss, setup, session, old, error)
            return result

        return watched

    def tell_loss(self, setup: dict[str, Any], session: Any, old: int, error: BaseException) -> None:
        keep_beside(session._sess, self.setups, setup)
        self.library.tell(
            "lost", old=old, new=id(session._sess), providers=session.get_providers(), text=text_of(error)
        )

    def tell_creation(self, setup: Any, session: Any, providers: Any = None, provider_options: Any = None) -> None:
        keep_beside(session._sess, self.setups, setup)
        setup = {**setup, "providers": list(session.get_providers())}
        self.library.tell(
            "created", session=id(session._sess), **self.creation(setup, session, providers, provider_options)
        )

    def creation(self, setup: Any, session: Any, providers: Any, provider_options: Any) -> dict[str, Any]:
        requested = []
        for place, provider in enumerate(providers or ()):
            name, options = provider if isinstance(provider, tuple) else (provider, {})
            options = provider_options[place] if provider_options and place < len(provider_options) else options
            # TensorRT reads its variables only if it is given no options.
            if name == "TensorrtExecutionProvider" and not options and ENGINE_CACHE in os.environ:
                options = {"trt_engine_cache_enable": os.environ[ENGINE_CACHE] or "0"}
            requested.append({"name": str(name), "options": {str(key): str(options[key]) for key in options or {}}})
        path, content = session._model_path, session._model_bytes or b""
        model = {"path": None if path is None else os.fsdecode(path), "bytes": len(content)}
        address = ctypes.c_void_p.from_buffer(ctypes.c_char_p(content)).value
        return {"setup": {**setup, "model": model, "requested": requested}, "address": address, "runtime": self.seen}

    def binding_made(self, span: Any, binding: Any, session: Any) -> None:
        keep_beside(binding, self.bindings, Binding(session))

    def bound(self, span: tuple[float, float], binding: Any, name: str, *given: Any, **named: Any) -> None:
        own = self.bindings[id(binding)]
        is_an_address = len(given) + len(named) > 1
        own.inputs[name] = Address(own.is_readable, *given, **named) if is_an_address else (*given, *named.values())[0]
        self.copied(self.library.copied_inputs, span, binding)

    def output_bound(self, span: Any, binding: Any, name: str, *_: Any, **__: Any) -> None:
        self.bindings[id(binding)].outputs[name] = True

    def copied(self, count: Method, span: tuple[float, float], binding: Any) -> None:
        count(self.bindings[id(binding)].session, (span[1] - span[0]) * 1e3)

    def bound_feed_of(self, iobinding: Any, *_: Any, **__: Any) -> Any:
        return self.bindings[id(iobinding)].inputs

    def calling(self, method: Method, find_feed: Method) -> Method:
        begin, end = self.library.begin_call, self.library.end_call
        has_feed_third = find_feed is feed_of

        # This is all that most calls pay, so it makes no closure and calls as little as it can.
        def watched(*given: Any, **named: Any) -> Any:
            try:
                feed = given[2] if has_feed_third and len(given) > 2 else find_feed(*given[1:], **named)
                session, shape = id(given[0]._sess), hash_of(feed)
            except Exception:
                feed, session, shape = {}, 0, 0
            begin(session, shape)
            try:
                result = method(*given, **named)
            except BaseException as error:
                self.library.abandon_call()
                quietly(self.library.failed, error)
                raise
            wanted = end()
            if wanted:
                quietly(self.tell_call, feed, wanted, given, named, result)
            return result

        return watched

    def tell_call(self, feed: Any, wanted: int, given: Any, named: Any, result: Any) -> None:
        asked = given[1] if len(given) > 1 else named.get("output_names", named.get("iobinding"))
        self.tell_inputs(feed, wanted, lambda: self.outputs_of(given[0], asked, result))

    def calling_back(self, method: Method) -> Method:
        library = self.library

        def watched(session: Any, output_names: Any, input_feed: Any, callback: Any, *rest: Any, **named: Any) -> Any:
            library.begin_call(quietly(lambda: id(session._sess)), quietly(hash_of, input_feed))
            calls = [library.hand_call_over()]

            def end(has_failed: bool, results: Any = ()) -> None:
                library.take_call_over(calls.pop())
                wanted = library.abandon_call() if has_failed else library.end_call()
                if wanted:
                    self.tell_inputs(input_feed, wanted, lambda: self.outputs_of(session, output_names, results))

            def on_end(results: Any, user_data: Any, error: Any) -> Any:
                quietly(end, bool(error), results)
                return callback(results, user_data, error)

            try:
                return method(session, output_names, input_feed, on_end, *rest, **named)
            except BaseException:
                quietly(end, True)
                raise

        return watched

    def outputs_of(self, session: Any, asked: Any, results: Any) -> list[tuple[str, Any]]:
        """`asked` is the names of a call's outputs, nothing for all of them, or the binding that holds them."""
        if results is None:
            asked, results = self.bindings[id(asked)].outputs, asked.copy_outputs_to_cpu()
        names = asked or [output.name for output in session.get_outputs()]
        # A sequence or a map has no shape, and is not kept.
        return [(name, value if hasattr(value, "shape") else None) for name, value in zip(names, results)]

    def tell_inputs(self, feed: Any, wanted: int, named_outputs: Method) -> None:
        # The library reads the arrays where they lie, so they are held until it is done.
        held: list[Any] = []
        outputs = self.described(quietly(named_outputs) or [], held) if wanted == WITH_OUTPUTS else []
        inputs = self.described(list(feed.items()), held if wanted >= WITH_VALUES else None)
        self.library.tell("inputs", inputs=inputs, outputs=outputs)
        if self.library.still_wanted():
            inputs = self.described(list(feed.items()), held if self.library.still_wanted() >= WITH_VALUES else None)
            self.library.tell("inputs", inputs=inputs, outputs=[])

    def described(self, values: list[tuple[str, Any]], held: list[Any] | None) -> list[dict[str, Any]]:
        """Without `held`, only their names and sizes."""
        tensors: list[dict[str, Any]] = [{"name": name, "dims": shape_of(value)} for name, value in values]
        if held is None:
            return tensors
        arrays = [quietly(self.array_of, value) for _, value in values]
        held.extend(arrays)
        for own, array in zip(tensors, arrays):
            if array is not None and array.dtype.kind in "biuf":
                own["numbers"] = (array.dtype.str, array.__array_interface__["data"][0], array.nbytes)
            elif array is not None:
                own["texts"] = [
                    text.decode(errors="replace") if isinstance(text, bytes) else text for text in array.flat
                ]
        return tensors

    def array_of(self, value: Any) -> Any:
        """`None` if it is too large or of another type. Its size is checked before anything is copied."""
        numpy, count, first = sys.modules["numpy"], 1, value
        for size in shape_of(value):
            count *= size
        if count * getattr(value, "itemsize", 4) > self.library.most_input_bytes:
            return None
        while isinstance(first, (list, tuple)) and first:
            first = first[0]
        # From a list, NumPy would give each text the room of the longest.
        kind = object if isinstance(first, (str, bytes)) else None
        array = numpy.asarray(value.numpy() if hasattr(value, "device_name") else value, kind, order="C")
        if array.dtype.kind in "biuf":
            return array
        are_texts = array.dtype.kind in "OUS" and all(isinstance(text, (str, bytes)) for text in array.flat)
        return array if are_texts and count * max(map(len, array.flat)) <= self.library.most_text_bytes else None


class Binding:
    """What a program has bound, each by its name."""

    def __init__(self, session: Any) -> None:
        self.session = id(session._sess)
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, bool] = {}
        # A GPU copies an input as it is bound, so by the time of a call the program may have freed that memory.
        self.is_readable = session.get_providers()[0] == "CPUExecutionProvider"


class Address:
    """An input that is given to `bind_input`. It answers as an `OrtValue` does."""

    def __init__(
        self, is_readable: bool, device_type: str, device_id: int, element_type: Any, shape: Any, buffer_ptr: int
    ) -> None:
        self.is_readable, self.shape = is_readable, tuple(map(int, shape))
        self.arguments = (device_type, device_id, element_type, self.shape, buffer_ptr)

    def device_name(self) -> str:
        return self.arguments[0]

    def numpy(self) -> Any:
        """`None` unless its memory is sure to be there."""
        device, _, element, shape, address = self.arguments
        if device != "cpu" or not self.is_readable:
            return None
        interface = {"version": 3, "shape": shape, "typestr": sys.modules["numpy"].dtype(element).str}
        memory = type("Memory", (), {"__array_interface__": {**interface, "data": (address, True)}})
        return sys.modules["numpy"].asarray(memory())


def feed_of(output_names: Any, input_feed: Any = None, run_options: Any = None, **named: Any) -> Any:
    return named["input_dict_ort_values"] if input_feed is None else input_feed


def hash_of(feed: Any) -> int:
    shape = 0
    for name, value in feed.items():
        # The quick way is for arrays.
        try:
            shape = hash((shape, name, value.shape + ()))
        except (AttributeError, TypeError):
            shape = hash((shape, name, shape_of(value)))
    return shape


def shape_of(value: Any) -> tuple[int, ...]:
    shape = getattr(value, "shape", None)
    if shape is not None:
        return tuple(shape() if callable(shape) else shape)
    return (len(value), *(shape_of(value[0]) if value else ())) if isinstance(value, (list, tuple)) else ()


def text_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def keep_beside(owner: Any, table: dict[int, Any], value: Any) -> None:
    """Under its `id`, for as long as it lives."""
    table[id(owner)] = value
    weakref.finalize(owner, table.pop, id(owner), None).atexit = False


def quietly(_work: Method, *given: Any, **named: Any) -> Any:
    try:
        return _work(*given, **named)
    except Exception:
        return None


def wrap(owner: Any, name: str, watching: Method, *with_these: Any) -> None:
    method = getattr(owner, name, None)
    if method is not None:
        setattr(owner, name, functools.wraps(method)(watching(method, *with_these)))


def observed(method: Method, done: Method | None, failed: Method | None = None) -> Method:
    """Has `done` called with the method's span of time and its arguments, or `failed` with its error."""

    def watched(*given: Any, **named: Any) -> Any:
        begun = now()
        try:
            result = method(*given, **named)
        except Exception as error:
            if failed is not None:
                quietly(failed, error)
            raise
        if done is not None:
            quietly(done, (begun, now()), *given, **named)
        return result

    return watched


def start(file: str, runtime: Any, span: tuple[float, float], error: Exception | None) -> Recorder | None:
    library = Library(file)
    library.imported(*span)
    if error is not None:
        library.failed(error)
        return None
    recorder = Recorder(library, runtime)
    recorder.attach()
    return recorder
