"""Sends a plain call to a twin of its session, where one suits it better. `native/twins.rs` does that for the C API."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Method = Callable[..., Any]


class Family:
    """`make` gives the twin of a session for some sizes, or without them the one with the original model."""

    def __init__(self, make: Method, fixes: bool, is_late: bool, most_inputs: int | None) -> None:
        self.make, self.fixes, self.is_late, self.most_inputs = make, fixes, is_late, most_inputs
        self.original: Any = None
        self.faster: Any = None
        # The sizes of the last call, and those that the faster twin was made for. There is one attempt.
        self.last: Any = None
        self.sizes: Any = None

    def twin_for(self, session: Any, sizes: dict[str, tuple[int, ...]]) -> Any:
        if self.most_inputs is not None and len(sizes) > self.most_inputs:
            self.original = self.original or self.make(session, None)
            return self.original
        if self.sizes is None and (self.is_late or (self.fixes and sizes == self.last)):
            self.sizes = sizes
            self.faster = self.make(session, list(sizes.items()))
        self.last = sizes
        return self.faster if self.is_late or sizes == self.sizes else None


def attach(steering: Any, runtime: Any, record: Any) -> None:
    """Before the recorder's, which must see only the program's own sessions."""

    def choose(family: Family, session: Any, *given: Any, **named: Any) -> Any:
        feed = record.feed_of(*given, **named)
        return family.twin_for(session, {name: record.shape_of(value) for name, value in feed.items()})

    def calling(method: Method) -> Method:
        def routed(session: Any, *given: Any, **named: Any) -> Any:
            family = steering.families.get(id(getattr(session, "_sess", None)))
            twin = None if family is None else record.quietly(choose, family, session, *given, **named)
            if twin is not None:
                try:
                    result = method(twin, *given, **named)
                except Exception:
                    # If the faster twin fails, the program's own session gives the answer or the error.
                    if twin is not family.faster:
                        raise
                else:
                    steering.end_trace(twin)
                    return result
            return method(session, *given, **named)

        return routed

    steering.new_family = Family
    for name in ("run", "run_with_ort_values"):
        record.wrap(runtime.InferenceSession, name, calling)
