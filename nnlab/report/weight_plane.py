"""The plane of weight space on which paths and the error surface are drawn."""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array
from nnlab.report.trajectories import TrajectorySet

# The view excludes snapshots whose E exceeds the largest initial E by this factor, so that a
# diverging path leaves the figure and does not shrink the others to a point.
MAX_ERROR_GROWTH = 3


@dataclass(frozen=True)
class WeightPlane:
    """The points `origin + coordinates @ basis`.

    Attributes:
        origin: (weights,).
        basis: (2, weights), orthonormal.
        weight_indices: The two weights that are the axes, if every path lies in the plane.
        explained_variance: (2,): the fraction of the paths' variance along each axis.
        visible_coordinates: (points, 2): the projected snapshots that the view must contain.
    """

    origin: Array
    basis: Array
    weight_indices: tuple[int, int] | None
    explained_variance: Array
    visible_coordinates: Array

    def project(self, weights: Array) -> Array:
        """Convert (…, weights) to plane coordinates (…, 2)."""
        return (weights - self.origin) @ self.basis.T

    def to_weights(self, coordinates: Array) -> Array:
        """Convert plane coordinates (…, 2) to (…, weights)."""
        return self.origin + coordinates @ self.basis


def fit_plane(paths: TrajectorySet) -> WeightPlane | None:
    """Return the plane of the two weights that vary, or else the paths' principal plane.

    The principal plane passes through the snapshot with the lowest E, so E is exact there.
    Returns None if fewer than two weights vary.
    """
    weights = np.concatenate([trajectory.weights for trajectory in paths.trajectories])
    errors = paths.compute_objective(weights)
    is_initial = np.concatenate([np.arange(len(each.epochs)) == 0 for each in paths.trajectories])
    is_visible = errors <= MAX_ERROR_GROWTH * np.fmax.reduce(errors[is_initial])
    varying = np.flatnonzero(np.ptp(weights, axis=0) > 0)
    if len(varying) < 2 or not is_visible.any():
        return None
    weights = weights[is_visible]
    origin = weights[errors[is_visible].argmin()].copy()
    weight_indices = None
    if len(varying) == 2:
        weight_indices = (int(varying[0]), int(varying[1]))
        origin[varying] = 0
        basis = (np.arange(len(origin)) == varying[:, None]).astype(float)
        explained_variance = np.full(2, np.nan)
    else:
        _, singular_values, directions = np.linalg.svd(weights - origin, full_matrices=False)
        if len(singular_values) < 2 or singular_values[0] == 0:
            return None
        # The sign of a singular vector is arbitrary. This puts the first start at the upper left.
        start = directions[:2] @ (weights[0] - origin)
        basis = directions[:2] * np.where(start * [-1, 1] < 0, -1, 1)[:, None]
        explained_variance = np.square(singular_values[:2]) / np.square(singular_values).sum()
    return WeightPlane(
        origin=origin,
        basis=basis,
        weight_indices=weight_indices,
        explained_variance=explained_variance,
        visible_coordinates=(weights - origin) @ basis.T,
    )
