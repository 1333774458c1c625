"""Runs a model on one provider in the application's own interpreter, and leaves its trace."""

import sys

# The current folder must not stand in for a package.
sys.path = [folder for folder in sys.path if folder]

import numpy  # noqa: E402
import onnxruntime  # noqa: E402

model, provider = sys.argv[1:3]
options = onnxruntime.SessionOptions()
options.enable_profiling = True
session = onnxruntime.InferenceSession(model, options, providers=[provider])
session.disable_fallback()
session.run(None, {"images": numpy.ones((1, 3, 8, 8), "float32")})
session.end_profiling()
