"""A transformer's matrix products in 8-bit integers, which a CPU does twice as fast as floats.

Each token is scaled by its own largest feature, so nothing is clipped, nothing is calibrated, and an
image's features do not depend on its batch. One calibrated scale took DINOv2's cosine to 0.93.
"""

from typing import Any

import numpy as np

from cdro.encoders.openvino_library import openvino

LOWEST, ONE, TINY = map(np.float32, (-128 / 127, 1, 1e-20))


def quantise(model: Any, narrow: bool) -> None:
    """Replace each product of tokens and a constant matrix, in place.

    `narrow` is safe on any processor, and needed with only AVX2. That adds products in pairs in 16
    bits, which weights of over 7 bits would overflow, and is fast in OpenVINO only as convolutions.
    """
    ops, passes = openvino.opset13, openvino.passes.Manager()
    passes.register_pass(openvino.passes.ConstantFolding())
    passes.run_passes(model)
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
        peaks = ops.maximum(ops.reduce_max(ops.absolute(tokens), [-1], True), TINY)
        scaled = ops.multiply(tokens, ops.divide(ONE, peaks))
        rounded = ops.fake_quantize(scaled, LOWEST, ONE, LOWEST, ONE, 256)
        result = _convolved(rounded, weight) if narrow else ops.matmul(rounded, weight, False, True)
        product.output(0).replace(ops.multiply(result, peaks).output(0))
    model.validate_nodes_and_infer_types()


def _convolved(tokens: Any, weight: Any) -> Any:
    """The tokens become one row of pixels. OpenVINO keeps channels last, so nothing is moved."""
    ops, (*leading, width) = openvino.opset13, tokens.shape
    row = ops.transpose(ops.reshape(tokens, [1, 1, -1, width], False), [0, 3, 1, 2])
    found = ops.convolution(row, weight, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.reshape(ops.transpose(found, [0, 2, 3, 1]), [*leading, -1], False)
