"""Running a backbone's graph on a CPU, in OpenVINO, which is faster than torch and starts sooner."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np

from cdro.core.arrays import Floats, Pixels
from cdro.core.errors import CdroError
from cdro.encoders.backbone import Backbone, Integers
from cdro.encoders.compute import has_fast_bfloat16, instructions
from cdro.encoders.openvino_library import CORE, openvino
from cdro.encoders.pixels import padded, probe
from cdro.encoders.quantise import quantise
from cdro.runtime.fingerprint import digest
from cdro.runtime.parallel import THREADS
from cdro.storage.cache import open_cache

SOURCES = Path(__file__), Path(__file__).with_name("quantise.py")


class OpenVinoRunner:
    """Each core works on a batch of its own, so call it from several threads."""

    def __init__(self, backbone: Backbone, depths: list[str], precision: str, size: int) -> None:
        self.backbone, self.depths, self.precision = backbone, depths, precision
        self.side, self.batch_size = backbone.architecture.geometry.size, size
        self.ready: dict[tuple[int, int], Compiled] = {}  # by process and batch size

    def prepared(self, count: int) -> "Compiled":
        """For a job of `count` images. A forked process lacks the threads of its parent's."""
        key = os.getpid(), 1 if count == 1 else self.batch_size
        if key not in self.ready:
            self.ready[key] = self._cached(key[1])
        return self.ready[key]

    def _cached(self, size: int) -> "Compiled":
        """Compiling takes a second. A model also has to predict where no cache can be written."""
        about = self.depths, size, self.precision, openvino.__version__, instructions(), *SOURCES
        key, stored = digest(self.backbone.digest(), *about), None
        with suppress(CdroError, OSError), open_cache() as cache:
            stored = cache.get(key, retry=True)
        if stored:
            blob = openvino.Tensor(np.frombuffer(stored, np.uint8))
            with suppress(RuntimeError):  # it was made on a processor that NumPy takes for this one
                return Compiled(CORE.import_model(blob, "CPU", self._options), self.depths)
        compiled = self.compiled(size)
        if size < self.batch_size:  # kernels may round by shape, and one image is then padded
            images = probe(self.batch_size, self.side)
            batched = self.prepared(self.batch_size)
            alone, among = compiled(images[:1]), batched(images)
            same = all(np.array_equal(alone[depth], among[depth][:1]) for depth in alone)
            compiled = compiled if same else batched
        with suppress(CdroError, OSError), open_cache() as cache:
            cache.set(key, compiled.model.export_model().getvalue(), retry=True)
        return compiled

    def compiled(self, size: int) -> "Compiled":
        assert self.backbone.graph is not None
        try:
            whole = CORE.read_model(self.backbone.graph.tobytes())
            images, *weights = whole.get_parameters()
            for weight in weights:
                values = np.array(self.backbone.weights[weight.get_friendly_name()])
                weight.output(0).replace(openvino.op.Constant(values).output(0))
            model = openvino.Model([whole.output(d).get_node() for d in self.depths], [images])
            model.reshape([size, self.side, self.side, 3])
            if self.precision in get_args(Integers):
                quantise(model, narrow=self.precision == "int7")
            return Compiled(CORE.compile_model(model, "CPU", self._options), self.depths)
        except (RuntimeError, KeyError) as error:
            cause = (
                f"The backbone's graph.onnx cannot be run: {str(error).strip().splitlines()[-1]}"
            )
            raise CdroError(cause, "Copy it again, or delete it to predict with torch.") from error

    @property
    def _options(self) -> dict[str, object]:
        limit = os.environ.get("OMP_NUM_THREADS", "")  # which torch and NumPy also keep to
        threads = int(limit) if limit.isdecimal() else 0
        halve = self.precision in ("bfloat16", "int8") and has_fast_bfloat16("cpu")
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if halve else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": min(threads or THREADS, THREADS),
            "ENABLE_CPU_PINNING": False,  # parallel experiments would all take the first cores
        }


class Compiled:
    def __init__(self, model: Any, depths: list[str]) -> None:
        self.model, self.depths, self.size = model, depths, model.input(0).shape[0]
        self.own = threading.local()  # making a request waits for another thread's batch

    def __call__(self, images: Pixels) -> dict[str, Floats]:
        if not hasattr(self.own, "request"):
            self.own.request = self.model.create_infer_request()
        found = self.own.request.infer([padded(images, self.size)])
        return {depth: found[place][: len(images)] for place, depth in enumerate(self.depths)}
