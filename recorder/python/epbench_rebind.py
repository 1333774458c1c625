"""Gives a session with another provider the bound values that the program counts on. `rebinding.rs` says when."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Method = Callable[..., Any]


class Rebinder:
    def __init__(self, steering: Any, recorder: Any, record: Any) -> None:
        """`record` is the module of `recorder`."""
        self.steering, self.record, self.runtime, self.bindings = steering, record, recorder.runtime, recorder.bindings
        # By the `id` of a binding, the checksum of each input when it was last bound.
        self.checksums: dict[int, dict[str, int | None]] = {}

    def attach(self) -> None:
        record, runtime = self.record, self.runtime
        record.wrap(runtime.IOBinding, "__init__", record.observed, self.binding_made)
        for method in record.BINDS:
            record.wrap(runtime.IOBinding, method, record.observed, self.bound)
        record.wrap(runtime.InferenceSession, "run_with_iobinding", self.calling)

    def rebinding_of(self, binding: Any) -> str | None:
        own = self.bindings.get(id(binding))
        return None if own is None else self.steering.rebinding.get(own.session)

    def binding_made(self, span: Any, binding: Any, *_: Any, **__: Any) -> None:
        if self.rebinding_of(binding) == "always":
            self.bindings[id(binding)].is_readable = True
        self.record.keep_beside(binding, self.checksums, {})

    def bound(self, span: Any, binding: Any, name: str, *_: Any, **__: Any) -> None:
        if self.rebinding_of(binding) == "if-changed":
            value = self.bindings[id(binding)].inputs[name]
            self.checksums[id(binding)][name] = self.record.quietly(checksum_of, value)

    def calling(self, method: Method) -> Method:
        def rebinding(session: Any, iobinding: Any, *given: Any, **named: Any) -> Any:
            # An error here is the runtime's, and the call must not go on with old values.
            for name, value in self.record.quietly(self.outdated, iobinding) or ():
                if isinstance(value, self.record.Address):
                    iobinding.bind_input(name, *value.arguments)
                elif hasattr(value, "device_name"):
                    iobinding.bind_ortvalue_input(name, value)
                else:
                    iobinding.bind_cpu_input(name, value)
            return method(session, iobinding, *given, **named)

        return rebinding

    def outdated(self, binding: Any) -> list[tuple[str, Any]]:
        rebinding = self.rebinding_of(binding)
        if rebinding is None:
            return []
        inputs = [(name, value) for name, value in self.bindings[id(binding)].inputs.items() if is_shared(value)]
        if rebinding == "always":
            return inputs
        before = self.checksums[id(binding)]
        changed = [(name, value) for name, value in inputs if self.record.quietly(checksum_of, value) != before[name]]
        for name, _ in changed:
            self.steering.take("note", note={"ChangedAfterBinding": {"input": name}})
        return changed


def is_shared(value: Any) -> bool:
    """Whether the processor would read it where it lies. The binding copies an array that has gaps."""
    if hasattr(value, "device_name"):
        is_a_tensor = not hasattr(value, "is_tensor") or value.is_tensor()
        return bool(is_a_tensor and value.device_name().lower() == "cpu")
    return bool(value.flags.c_contiguous)


def checksum_of(value: Any) -> int | None:
    import zlib

    if not is_shared(value):
        return None
    return zlib.crc32((value.numpy() if hasattr(value, "device_name") else value).data)
