"""OpenVINO, which reports each import to its maker unless it cannot import its reporter."""

import sys

_reporter = sys.modules.get("openvino_telemetry")
sys.modules["openvino_telemetry"] = _reporter  # type: ignore[assignment]
import openvino  # noqa: E402
import openvino.passes  # noqa: E402

if _reporter is None:
    del sys.modules["openvino_telemetry"]

__all__ = ["CORE", "openvino"]
CORE = openvino.Core()
