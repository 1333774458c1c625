"""Applies epbench's orders to Python's binding. A session that cannot be made as ordered is made as it was asked."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Method = Callable[..., Any]

CPU = "CPUExecutionProvider"
SHRINK = "memory.enable_memory_arena_shrinkage"


class Steering:
    """The steps of `steering.rs`."""

    def __init__(self, file: str) -> None:
        # It lets other threads run, since it may wait for a download.
        self.function = ctypes.CDLL(file).epbench_steer
        self.function.restype, self.function.argtypes = ctypes.c_char_p, [ctypes.c_char_p]
        # By the `id` of a native session: whether its first call is traced, and the arenas that its calls shrink.
        self.traced: dict[int, bool] = {}
        self.shrinking: dict[int, str] = {}
        # By the same, when its bound inputs are bound again.
        self.rebinding: dict[int, str] = {}
        # By their `id`, the program's run options that shrink.
        self.given: dict[int, bool] = {}
        # By the `id` of a native session, its twins. `epbench_twins.py` has their class.
        self.families: dict[int, Any] = {}
        self.new_family: Any = None

    def take(self, step: str, **fields: Any) -> Any:
        text = json.dumps({"step": step, **fields}, ensure_ascii=False)
        return json.loads(self.function(text.encode(errors="replace")))

    def orders(self, package: str) -> Any:
        return self.take("orders", folder=os.path.join(package, "capi"), python=sys.version_info[1])

    def attach(self, recorder: Any, record: Any) -> None:
        """`record` is the module of `recorder`."""
        self.recorder, self.record, self.runtime = recorder, record, recorder.runtime
        session, binding, value = self.runtime.InferenceSession, self.runtime.IOBinding, self.runtime.OrtValue
        record.wrap(session, "_create_inference_session", self.creating)
        for method, place in (("run", 2), ("run_with_ort_values", 2), ("run_with_iobinding", 1), ("run_async", 4)):
            record.wrap(session, method, self.calling, place)
        for method in ("bind_input", "bind_output"):
            record.wrap(binding, method, self.naming_a_device, 2)
        for method, place in (("ortvalue_from_numpy", 1), ("ortvalue_from_shape_and_type", 2)):
            setattr(value, method, staticmethod(self.naming_a_device(getattr(value, method), place)))

    def creating(self, method: Method) -> Method:
        def steered(session: Any, providers: Any, provider_options: Any, *rest: Any, **named: Any) -> Any:
            # The binding comes here again when a provider has failed, to go on without it.
            is_retry = sys.exc_info()[1] is not None and providers is getattr(session, "_fallback_providers", ())
            plan = None if is_retry else self.record.quietly(self.plan, session, providers, provider_options)
            if plan is None:
                return method(session, providers, provider_options, *rest, **named)
            own = (session._sess_options, session._model_path)
            creation = ((providers, provider_options), lambda *some: method(*some, *rest, **named))
            try:
                self.create(session, plan, *creation)
                if plan["twins"]:
                    family = self.new_family(functools.partial(self.twin, own[0], creation), **plan["twins"])
                    self.record.keep_beside(session._sess, self.families, family)
                return None
            except Exception as error:
                session._sess_options, session._sess = own[0], None
                text: str | None = str(error)
            finally:
                session._model_path = own[1]
            try:
                return method(session, providers, provider_options, *rest, **named)
            except Exception as error:
                text = None if str(error) == text else text
                raise
            finally:
                self.record.quietly(self.take, "failed", text=text)

        return steered

    def twin(self, options: Any, creation: Any, session: Any, sizes: Any) -> Any:
        """`None` if there can be none. `options` and `creation` are those with which the program made `session`."""
        plan = self.take("twin", session=id(session._sess), sizes=sizes)
        if plan is None:
            return None
        twin = object.__new__(self.runtime.InferenceSession)
        vars(twin).update(vars(session), _sess_options=options, _enable_fallback=False)
        try:
            self.create(twin, plan, *creation)
        except Exception as error:
            self.take("failed", text=str(error))
            return None
        return twin

    def plan(self, session: Any, providers: Any, provider_options: Any) -> Any:
        setup = self.recorder.setup_of(session._sess_options)
        return self.take(
            "plan", **self.recorder.creation(setup, session, providers, provider_options), python=sys.version_info[1]
        )

    def create(self, session: Any, plan: Any, own: tuple[Any, Any], method: Method) -> None:
        wanted = plan["settings"]["providers"]
        options = self.options_for(session._sess_options, plan)
        providers = own if wanted is None else (self.register(options, wanted), None)
        session._sess_options, session._model_path = options, plan["file"] or session._model_path
        method(session, *providers)
        # The binding only logs a provider that does not load.
        if wanted and wanted[0]["name"] not in session.get_providers():
            raise RuntimeError
        if plan["trace"]:
            self.record.keep_beside(session._sess, self.traced, True)
        if plan["rebinding"]:
            self.record.keep_beside(session._sess, self.rebinding, plan["rebinding"])
        # Without an arena, a call that asks to shrink it fails.
        if plan["shrinks"] and options.enable_cpu_mem_arena:
            self.record.keep_beside(session._sess, self.shrinking, plan["shrinks"])
        self.take("succeeded", session=id(session._sess))

    def options_for(self, own: Any, plan: Any) -> Any:
        """Options cannot be copied, and the program may use its own again. So all that it did is done anew."""
        options, settings = self.runtime.SessionOptions(), plan["settings"]
        for name, kind in vars(self.runtime.SessionOptions).items():
            if own is not None and isinstance(kind, property) and kind.fset is not None:
                setattr(options, name, getattr(own, name))
        for method, given, named in self.recorder.added.get(id(own), {}).get("calls", ()):
            is_entry = method == "add_session_config_entry" and (*given, *named.values())[0] in settings["options"]
            if not is_entry and not ("provider" in method and settings["providers"] is not None):
                getattr(options, method)(*given, **named)
        for name, text in settings["options"].items():
            if "." in name:
                options.add_session_config_entry(name, text)
            else:
                setattr(options, name, self.value_like(getattr(options, name), text))
        if plan["trace"]:
            options.enable_profiling, options.profile_file_prefix = True, plan["trace"]
        return options

    @staticmethod
    def value_like(old: Any, text: str) -> Any:
        if isinstance(old, bool):
            return text == "True"
        return type(old)(text) if type(old) in (int, str) else getattr(type(old), text.rpartition(".")[2])

    def register(self, options: Any, wanted: Any) -> Any:
        """Gives the session's `providers`. A plugin goes on its options instead."""
        plugin = wanted[0]["route"].get("Plugin") if wanted else None
        if plugin is None:
            return [*((provider["name"], provider["options"]) for provider in wanted), CPU]

        def devices() -> Any:
            return [device for device in self.runtime.get_ep_devices() if device.ep_name == wanted[0]["name"]]

        if not devices():
            self.runtime.register_execution_provider_library(plugin["name"], plugin["library"])
        if len(devices()) <= plugin["device"]:
            raise RuntimeError(f"{plugin['name']} found no device")
        options.add_provider_for_devices([devices()[plugin["device"]]], wanted[0]["options"])
        return None

    def calling(self, method: Method, place: int) -> Method:
        """`place` is that of the run options among its arguments."""

        def steered(session: Any, *given: Any, **named: Any) -> Any:
            if not self.traced and not self.shrinking:
                return method(session, *given, **named)
            key = id(getattr(session, "_sess", None))
            if key in self.shrinking and len(given) >= place:
                own = given[place] if len(given) > place else named.get("run_options")
                given, named = given[:place], {**named, "run_options": self.shrinking_options(own, key)}
            elif key in self.shrinking:
                named = {**named, "run_options": self.shrinking_options(named.get("run_options"), key)}
            result = method(session, *given, **named)
            if key == id(session._sess) and method.__name__ != "run_async":
                self.end_trace(session)
            self.traced.pop(key, None)
            return result

        return steered

    def end_trace(self, session: Any) -> None:
        key = id(session._sess)
        if self.traced.pop(key, False):
            self.record.quietly(lambda: self.take("traced", session=key, file=session.end_profiling()))

    def shrinking_options(self, own: Any, session: int) -> Any:
        options = self.runtime.RunOptions() if own is None else own
        if id(options) not in self.given:
            self.record.quietly(options.add_run_config_entry, SHRINK, self.shrinking[session])
            if own is not None:
                self.record.quietly(self.record.keep_beside, own, self.given, True)
        return options

    def naming_a_device(self, method: Method, place: int) -> Method:
        seen = {"cpu"}

        def watched(*given: Any, **named: Any) -> Any:
            device = given[place] if len(given) > place else named.get("device_type", "cpu")
            if isinstance(device, str) and device not in seen:
                seen.add(device)
                self.record.quietly(self.take, "note", note={"DeviceMemory": {"name": device}})
            return method(*given, **named)

        return watched
