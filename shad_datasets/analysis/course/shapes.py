"""Tell a step or a leak from a level that wanders.

A healthy level may be steady, walk at random, or bend smoothly as part of a slow cycle does. Each of these is a
covariance between the levels of successive blocks of rows. A shape is fitted under each by generalised least squares,
and counts by how much likelier it makes the levels than the best of those covariances does alone.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg

MOST_BLOCKS = 48
_LEAST_SHARE = 1 / 12  # of the blocks that a shape covers; what is briefer cannot pass for the usual level
TURN = 4.0  # what each corner after the first must add to the support
_OVER_BEND = 4.0
_MOST_WANDER = 0.1  # the deviation of what a leak leaves, over its size
_WALKS, BENDS = np.logspace(-2, 2, 7), np.logspace(-4, 2, 7)  # variances of a block's move, over that of its noise


class Shape(NamedTuple):
    """It leaves 0 at `start`, climbs evenly to 1 at `top`, and is back at 0 from `stop`. A step has no climb."""

    start: int
    top: int
    stop: int

    def heights(self, length: int) -> np.ndarray:
        places = np.arange(length)
        climb = (places + 0.5 - self.start) / max(self.top - self.start, 0.5)
        return np.asarray(climb.clip(0, 1) * (places < self.stop))


class Fit(NamedTuple):
    shape: Shape
    size: float
    support: float  # twice the logarithm of the ratio of the likelihoods


class _Tables(NamedTuple):
    shapes: list[Shape]
    heights: np.ndarray  # (shape, block)
    squares: np.ndarray  # the sum of those of each shape
    is_step: np.ndarray
    turns: np.ndarray  # the cost of each shape's corners
    precisions: np.ndarray  # (covariance, block, block), blind to a constant
    costs: np.ndarray  # each covariance's log-determinant
    energies: np.ndarray  # (covariance, shape): heights @ precision @ heights


def bend_covariance(count: int) -> np.ndarray:
    """That of a level whose slope walks at random, from any slope at first."""
    bend = np.column_stack([np.tri(count) @ np.tri(count), count * np.arange(count)])
    return np.asarray(bend @ bend.T)


def blind_to_level(wanders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The precisions and log-determinants of `(..., block, block)` covariances beside noise of variance 1."""
    noise = np.eye(wanders.shape[-1])
    # Differences take the constant out.
    differences = np.diff(noise, axis=0)
    covariances = differences @ (noise + wanders) @ differences.T
    return differences.T @ np.linalg.inv(covariances) @ differences, np.linalg.slogdet(covariances)[1]


@cache
def _tables(count: int) -> _Tables:
    least, shapes = round(_LEAST_SHARE * count), []
    for start in range(count - least + 1):
        for end in range(start + least, count + 1):
            # A leak until a restart or the end, one that meets a ceiling, and a step.
            shapes += [Shape(start, end, end), Shape(start, end, count), Shape(max(start, 1), max(start, 1), end)]
    heights = np.array([shape.heights(count) for shape in shapes])
    walk, bend = np.tri(count) @ np.tri(count).T, bend_covariance(count)
    wanders = [0 * walk, *(own * walk for own in _WALKS), *(own * bend for own in BENDS)]
    precisions, costs = blind_to_level(np.array(wanders))
    energies = np.array([np.sum(heights @ precision * heights, axis=1) for precision in precisions])
    is_step = np.array([shape.start == shape.top for shape in shapes])
    turns = np.array([TURN * ((start < top < stop) + (stop < count)) for start, top, stop in shapes], np.float32)
    return _Tables(shapes, heights, np.square(heights).sum(axis=1), is_step, turns, precisions, costs, energies)


def best_shape(levels: np.ndarray) -> Fit:
    """The step or leak that explains the levels of successive blocks best.

    A level that wanders makes slopes of every kind, so a leak counts only where it leaves little else.
    """
    tables, levels = _tables(len(levels)), levels - levels[0]
    weighted = tables.precisions @ levels
    squares, products = weighted @ levels + 1e-200, weighted @ tables.heights.T
    left = (1 - products**2 / tables.energies / squares[:, None]).clip(min=1e-12).astype(np.float32)
    without = (len(levels) - 1) * np.log(squares) + tables.costs
    with_shape = np.float32(len(levels) - 1) * np.log(left) + without[:, None].astype(np.float32) + tables.turns

    def best(costs: np.ndarray) -> tuple[Fit, float]:
        covariance, shape = np.unravel_index(costs.argmin(), costs.shape)
        gains, size = without - costs.min(), products[covariance, shape] / tables.energies[covariance, shape]
        if not tables.is_step[shape]:  # a bend would take a share of any slope
            size = np.polyfit(tables.heights[shape], levels, 1)[0]
        # A walk takes any shape by chance, so it must be beaten by more than a bend, which has no corner to offer.
        support = min(gains[: -len(BENDS)].min(), _OVER_BEND * gains[-len(BENDS) :].min())
        return Fit(tables.shapes[shape], float(size), float(support)), np.std(levels - size * tables.heights[shape])

    fit, wander = best(with_shape)
    if fit.shape.start == fit.shape.top or wander <= _MOST_WANDER * abs(fit.size):
        return fit
    return best(np.where(tables.is_step, with_shape, np.inf))[0]


def shape_beside(levels: np.ndarray, others: np.ndarray) -> Fit:
    """The same by plain least squares, beside any mix of the `(block, term)` others. Its support is not measured."""
    tables, basis = _tables(len(levels)), linalg.orth(np.column_stack([np.ones(len(levels)), others]), rcond=1e-2)
    energies = (tables.squares - np.square(tables.heights @ basis).sum(axis=1)).clip(min=1e-9)
    return shape_by_energies(levels - basis @ (levels @ basis), energies)


def energies_by_gram(gram: np.ndarray) -> np.ndarray:
    """Each shape's sum of squares, from the normal equations of a fit that gives each block a level of its own."""
    heights = _tables(len(gram)).heights
    return np.asarray(np.einsum("ij,ij->i", heights @ gram, heights) + 1e-6)


def shape_by_energies(products: np.ndarray, energies: np.ndarray) -> Fit:
    """The best shape from those, and the blocks' side of the equations."""
    tables = _tables(len(products))
    products = tables.heights @ products
    shape = np.argmax(products**2 / energies)
    return Fit(tables.shapes[shape], float(products[shape] / energies[shape]), 0.0)


def rough_shape(levels: np.ndarray, waves: np.ndarray) -> Shape:
    """The same where the mix of the `(block, term)` waves may change with the shape. Only a few shapes are tried."""
    count = len(levels)
    marks = np.linspace(0, count, 11).astype(int).tolist()
    shapes = [Shape(start, count, count) for start in marks[:-1]]
    shapes += [Shape(start, start, stop) for start, stop in combinations(marks[1:], 2)]
    fixed = np.column_stack([np.ones(count), waves])
    terms = np.array([np.hstack([fixed, fixed * shape.heights(count)[:, None]]) for shape in shapes])
    products, grams = levels @ terms, terms.transpose(0, 2, 1) @ terms + 1e-4 * np.eye(terms.shape[2])
    explained = np.sum(products * np.linalg.solve(grams, products[..., None])[..., 0], axis=1)
    return shapes[explained.argmax()]
