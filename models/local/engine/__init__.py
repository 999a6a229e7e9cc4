"""The embedded engine: batched 8-bit inference on ONNX Runtime, behind an OpenAI-compatible API."""

import os

# ONNX Runtime reads both as it is imported. Its official builds otherwise report to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Its tiled attention is no faster at these lengths.
os.environ["ORT_GQA_DISABLE_FLASH_ATTENTION"] = "1"
