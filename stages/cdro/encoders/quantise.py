"""A transformer's matrix products in 8-bit integers, which a CPU does twice as fast as floats.

Each token is scaled by its own largest feature, so nothing is clipped, nothing is calibrated, and an
image's features do not depend on its batch. One calibrated scale took DINOv2's cosine to 0.93.
"""

from functools import reduce
from typing import Any

import numpy as np

from cdro.encoders.openvino_library import openvino

LOWEST, HALF, ONE, TINY = map(np.float32, (-128 / 127, 0.5, 1, 1e-20))
# The normal distribution function less a half, in odd powers, highest first. It is 0.5 at REACH.
NORMAL = np.array([9.70777219e-6, -3.94998041e-4, 6.55406161e-3, -5.9354805e-2, 0.393939043], "f")
REACH = 3.5


def quantise(model: Any, narrow: bool) -> None:
    """Replace each product of tokens and a constant matrix, in place.

    `narrow` is safe on any processor, and needed with only AVX2. That adds products in pairs in 16
    bits, which weights of over 7 bits would overflow, and is fast in OpenVINO only as convolutions.
    """
    ops, passes = openvino.opset13, openvino.passes.Manager()
    passes.register_pass(openvino.passes.ConstantFolding())
    passes.run_passes(model)
    for gelu in model.get_ordered_ops():
        if narrow and gelu.get_type_name() == "Gelu":
            gelu.output(0).replace(_rough_gelu(gelu.input_value(0)).output(0))
    for product in model.get_ordered_ops():
        if product.get_type_name() != "MatMul" or product.get_attributes()["transpose_a"]:
            continue
        tokens, matrix = product.input_value(0), product.input_value(1).get_node()
        constant = matrix.get_type_name() == "Constant" and len(matrix.shape) == 2
        if not constant or len(tokens.get_partial_shape()) < 3:
            continue
        rows = matrix.get_data() if product.get_attributes()["transpose_b"] else matrix.get_data().T
        rows = rows[..., None, None] if narrow else rows
        steps = abs(rows).max(axis=1, keepdims=True) / (63 if narrow else 127) + TINY
        integers = ops.constant(np.round(rows / steps).astype(np.int8))
        weight = ops.multiply(ops.convert(integers, "f32"), steps)
        lowest, highest = ops.reduce_min(tokens, [-1], True), ops.reduce_max(tokens, [-1], True)
        peaks = ops.maximum(ops.maximum(highest, ops.negative(lowest)), TINY)
        scaled = ops.multiply(tokens, ops.divide(ONE, peaks))
        rounded = ops.fake_quantize(scaled, LOWEST, ONE, LOWEST, ONE, 256)
        result = _convolved(rounded, weight) if narrow else ops.matmul(rounded, weight, False, True)
        product.output(0).replace(ops.multiply(result, peaks).output(0))
    model.validate_nodes_and_infer_types()


def _rough_gelu(inputs: Any) -> Any:
    """Within 0.002, which is less than the next product rounds by, in a third of the time."""
    ops = openvino.opset13
    near = ops.clamp(inputs, -REACH, REACH)
    square = ops.multiply(near, near)
    series = reduce(lambda total, term: ops.add(ops.multiply(square, total), term), NORMAL)
    return ops.multiply(inputs, ops.add(ops.multiply(near, series), HALF))


def _convolved(tokens: Any, weight: Any) -> Any:
    """The tokens become one row of pixels. OpenVINO keeps channels last, so nothing is moved."""
    ops, (*leading, width) = openvino.opset13, tokens.shape
    row = ops.transpose(ops.reshape(tokens, [1, 1, -1, width], False), [0, 3, 1, 2])
    found = ops.convolution(row, weight, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.reshape(ops.transpose(found, [0, 2, 3, 1]), [*leading, -1], False)
