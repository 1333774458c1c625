"""Runs a model on one provider in the application's own interpreter, and leaves its trace.

Arguments: the model, the provider and, for a plugin, its library and perhaps its module.
"""

import importlib
import sys

# The current folder must not stand in for a package.
sys.path = [folder for folder in sys.path if folder]

import numpy  # noqa: E402
import onnxruntime  # noqa: E402

NO_DEVICE = 70

model, provider, *plugin = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.enable_profiling = True
if plugin:
    for module in plugin[1:]:
        importlib.import_module(module)
    onnxruntime.register_execution_provider_library(provider, plugin[0])
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
    if not devices:
        sys.exit(NO_DEVICE)
    options.add_provider_for_devices(devices[:1], {})
session = onnxruntime.InferenceSession(model, options, providers=None if plugin else [provider])
session.disable_fallback()
session.run(None, {"images": numpy.ones((1, 3, 8, 8), "float32")})
session.end_profiling()
