"""Pool each row's evidence with that of the rows around it."""

import numpy as np
import scipy

from .robust import ENOUGH_ROWS

_SMOOTHING, _BRIDGE = 4.0, 45  # rows
_OWN_SHARE = 0.2
_WIDE, _WIDE_WEIGHT = 100.0, 3.0


def nearby(totals: np.ndarray) -> np.ndarray:
    """Over a few rows. A fault is loudest at its two edges, so the dip between near peaks is filled in."""
    if len(totals) < ENOUGH_ROWS:
        return totals
    return (
        scipy.ndimage.grey_closing(scipy.ndimage.gaussian_filter1d(totals, _SMOOTHING), _BRIDGE) + _OWN_SHARE * totals
    )


def background(totals: np.ndarray, levels: np.ndarray, metrics: int) -> np.ndarray:
    """Over hundreds of rows, for evidence that is weak in any one row.

    That is the evidence of shifted `levels`, and all the evidence where few metrics can confirm each other.
    """
    if len(totals) < ENOUGH_ROWS:
        return np.zeros(len(totals))
    return _WIDE_WEIGHT * scipy.ndimage.gaussian_filter1d(levels + totals / metrics**2, _WIDE, truncate=3)
