"""Other engines as the judges of our answers, for the tests and the benchmark alike."""

import os

# ONNX Runtime reports to its maker unless this is set before it starts. Workers inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
