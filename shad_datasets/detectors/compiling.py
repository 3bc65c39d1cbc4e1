"""The one way in which loops are handed to numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Any:
    """A decorator that compiles a function on first use, and keeps the result on disk if there is a place for it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, error_model="numpy", **options)(function)
        except RuntimeError:  # neither the package's folder nor the user's can be written, as in a locked container
            return njit(error_model="numpy", **options)(function)

    return decorate
