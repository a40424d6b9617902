"""Model inference and training.

This package does not import Django, and it is the only one that imports torch, transformers or
onnxruntime.
"""

import os

# The libraries read these variables at import time, always after this package is imported.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    # Otherwise transformers asks a hub service to convert a .bin checkpoint.
    DISABLE_SAFETENSORS_CONVERSION="1",
)
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
