#!/usr/bin/env python3
"""Exports trained YOLO weights for epbench: `export-yolo.py best.pt`. Needs `pip install ultralytics`.

Ultralytics' own weights are under the AGPL-3.0.
"""

import sys

from ultralytics import YOLO

if len(sys.argv) != 2:
    sys.exit(__doc__)
# A dynamic export also serves --batch and --shape. The image size is still read from its metadata.
print("Now run: epbench", YOLO(sys.argv[1]).export(format="onnx", dynamic=True))
