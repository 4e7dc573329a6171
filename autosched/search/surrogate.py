"""A model of how far the measurements stray from the static estimate."""

from collections.abc import Mapping

import numpy as np

from autosched.computer import one_blas_thread
from autosched.ir.dtypes import Array

_MAX_POINTS = 128
"""The fit grows with the cube of their number. The best and the latest are kept."""
_MAX_WITH_VARIANCE = 200
"""Only for so many of the most promising points is the uncertainty worked out."""
_KAPPA = 1.5
"""Points are ranked by a lower confidence bound, this many deviations below the mean."""


class Surrogate:
    """A Gaussian process over the error of the estimate's logarithm."""

    def __init__(self, noise: float, seed: int) -> None:
        """`noise` is the relative error of a measurement."""
        self._noise, self._generator = noise, np.random.default_rng(seed)
        self._columns: dict[str, int] = {}
        self._matrix, self._rows = np.zeros((64, 8), np.float32), 0

    def add(self, features: Mapping[str, float]) -> None:
        """Describe the next point. Features are logarithms, or flags."""
        columns = [self._columns.setdefault(name, len(self._columns)) for name in features]
        rows, width = self._matrix.shape
        if self._rows == rows or len(self._columns) > width:
            more_rows = rows if self._rows == rows else 0
            more_columns = max(len(self._columns) - width, 0)
            self._matrix = np.pad(self._matrix, ((0, more_rows), (0, more_columns)))
        self._matrix[self._rows, columns] = list(features.values())
        self._rows += 1

    def ranking(self, estimates: Array, errors: Mapping[int, float], free: Array) -> list[int]:
        """Return the most promising of the free points, best first. All times are logarithms."""
        from sklearn.gaussian_process import GaussianProcessRegressor  # It is slow to load.
        from sklearn.gaussian_process.kernels import RBF, DotProduct

        known = list(errors)
        if len(known) > _MAX_POINTS:
            fastest = sorted(known, key=lambda n: estimates[n] + errors[n])[: _MAX_POINTS // 2]
            known = list(dict.fromkeys([*fastest, *reversed(known)]))[:_MAX_POINTS]
        y = np.array([errors[n] for n in known])
        x = np.column_stack([self._matrix[: self._rows], estimates])
        x = (x - x[known].mean(0)) / (x.std(0) + 0.3) / np.sqrt(x.shape[1])
        kernel = max(y.var(), 4 * self._noise**2) * (RBF() + DotProduct())
        process = GaussianProcessRegressor(kernel, alpha=self._noise**2, optimizer=None)  # pyright: ignore[reportArgumentType]
        with one_blas_thread():  # Its threads would disturb the candidates that are being timed.
            expected = estimates[free] + process.fit(x[known], y - y.mean()).predict(x[free])
            near = np.argsort(expected, kind="stable")[:_MAX_WITH_VARIANCE]
            deviation = process.predict(x[free[near]], return_std=True)[1]
        # The seed decides among points that look alike.
        kappa = _KAPPA * self._generator.uniform(0.9, 1.1, len(near))
        return free[near[np.argsort(expected[near] - kappa * deviation)]].tolist()
