"""Linear programmes with bounds on norms, for SciPy's solver."""

import math
import warnings
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError

Forms: TypeAlias = sparse.csr_array  # linear functions of the variables, one a row
ROUNDS = 60
SLACK = 1e-6  # relative, by which a Euclidean norm may pass its bound


class Programme:
    """`variables` has the forms of each named block. They are 0 or more, unless allowed otherwise.

    A norm's bound is split into a part for each entry: further variables, placed after the blocks.
    """

    def __init__(self, **sizes: int) -> None:
        self.width = sum(sizes.values())
        every, ends = sparse.eye_array(self.width, format="csr"), np.cumsum([0, *sizes.values()])
        self.variables = [every[ends[n] : ends[n + 1]] for n in range(len(sizes))]
        self.free: list[int] = []
        self.rows: list[Forms] = []
        self.cones: list[tuple[Forms, Forms, Forms, int]] = []

    def allow_negative(self, *blocks: Forms) -> None:
        self.free += [index for block in blocks for index in block.indices]

    def at_most_zero(self, forms: Forms) -> None:
        self.rows.append(forms)

    def bound_dual_norms(self, entries: Forms, bound: Forms, size: int, norm: float) -> None:
        """Keep each run of `size` entries within `bound`, in the dual of `norm`."""
        count = entries.shape[0]
        parts = bounds = sparse.csr_array(np.ones((count, 1))) @ bound
        if norm != 1:
            parts = sparse.eye_array(count, self.width + count, k=self.width, format="csr")
            self.width += count
            entries, bounds = self._widened(entries), self._widened(bounds)
            sums = sparse.kron(sparse.eye_array(count // size), np.ones((1, size)))
            self.rows.append(sums @ parts - bounds[::size])
        if norm == 2:  # entry ** 2 <= part * bound, which `minimise` approaches by tangents
            self.cones.append((entries, bounds, parts, size))
            for ratio in (-1, -(size**-0.5), size**-0.5, 1):
                self.rows.append(2 * ratio * entries - ratio**2 * bounds - parts)
        else:
            self.rows += [entries - parts, -entries - parts]

    def minimise(self, objective: Forms, sums_to_1: Forms) -> tuple[float, Floats]:
        """The least value, and the blocks' variables there."""
        limits = np.tile([0, math.inf], (self.width, 1))
        limits[self.free, 0] = -math.inf
        prices, total = (self._widened(forms).sum(axis=0) for forms in (objective, sums_to_1))
        for _ in range(ROUNDS):
            rows = sparse.vstack([self._widened(forms) for forms in self.rows])
            found = linprog(prices, rows, np.zeros(rows.shape[0]), total[None], [1], limits)
            if not found.success:
                raise CdroError(f"The solver failed: {found.message}", "Check the data's scale.")
            if not self._cut(found.x):
                break
        else:
            warnings.warn(
                "The solver could not confirm the optimum, so risk_ may be a little low.",
                ConvergenceWarning,
                3,
            )
        return float(found.fun), found.x[: objective.shape[1]]

    def _cut(self, point: Floats) -> bool:
        """Add tangents where a Euclidean norm passes its bound, and say whether any did."""
        before = len(self.rows)
        for entries, bounds, parts, size in self.cones:
            values, limits = (forms @ point[: forms.shape[1]] for forms in (entries, bounds))
            lengths = np.linalg.norm(values.reshape(-1, size), axis=1).repeat(size)
            broken = np.flatnonzero(lengths > limits * (1 + SLACK) + 1e-7 * size)
            if broken.size:
                ratios = sparse.diags_array(values[broken] / lengths[broken])
                self.rows.append(
                    ratios @ (2 * entries[broken] - ratios @ bounds[broken]) - parts[broken]
                )
        return len(self.rows) > before

    def _widened(self, forms: Forms) -> Forms:
        wide = sparse.csr_array(forms, copy=True)
        wide.resize((forms.shape[0], self.width))
        return wide
