"""Lists the libraries of this process."""

from __future__ import annotations

import os
import sys

MOST_MODULES, LONGEST_PATH = 4096, 1 << 15


def loaded_libraries() -> list[str]:
    """Their full paths. There are none where the system does not list them."""
    try:
        return on_windows() if sys.platform == "win32" else on_linux()
    except (OSError, ImportError):
        return []


def on_linux() -> list[str]:
    with open("/proc/self/maps", "rb") as maps:
        files = (line[line.index(b"/") :].rstrip(b"\n") for line in maps if b"/" in line and b".so" in line)
        return [os.fsdecode(file) for file in dict.fromkeys(files)]


def on_windows() -> list[str]:
    if sys.platform != "win32":
        return []
    import ctypes

    # An object of its own: the program may have declared these functions in another way on the shared one.
    kernel, size = ctypes.WinDLL("kernel32"), ctypes.c_uint32()
    modules, name = (ctypes.c_void_p * MOST_MODULES)(), ctypes.create_unicode_buffer(LONGEST_PATH)
    this_process = ctypes.c_void_p(-1)
    if not kernel.K32EnumProcessModules(this_process, modules, ctypes.sizeof(modules), ctypes.byref(size)):
        return []
    listed = modules[: size.value // ctypes.sizeof(ctypes.c_void_p)]
    return [name.value for module in listed if kernel.GetModuleFileNameW(ctypes.c_void_p(module), name, LONGEST_PATH)]
