"""The trained models, each with its card, and the code that opens them."""

import os

# Before onnxruntime loads, or it stores a device id and reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
