"""Parameters as scikit-learn's estimators have them: declared once, checked, listed and cloned.

`sklearn.clone` and its searches work on these. They do not inherit from `BaseEstimator`, because importing it takes
three times as long as importing pandas, in every worker.
"""

import inspect
import math
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, TypeVar, dataclass_transform, get_args, get_type_hints

ParameterValues: TypeAlias = dict[str, Any]
"""A detector's parameters by name. Each method declares the types of its own."""

Number = TypeVar("Number", bound=float | None)


def bounded(default: Number, least: float = 1, most: float = math.inf) -> Number:
    """Declare a detector's numeric parameter, which is checked at each fit. Annotated as `int`, it must be whole.

    Args:
        default: Its value unless one is given.
        least: The lowest that is allowed.
        most: The highest.

    Returns:
        What to assign to the annotated attribute.

    Example:
        >>> from shad_datasets.detectors.base import bounded
        >>> class Mine(Detector):
        ...     depth: int = bounded(3, 1, 10)
        >>> Mine(depth=11).check_parameters()
        Traceback (most recent call last):
        ValueError: depth must be a whole number from 1 to 10, not 11
    """
    return field(default=default, metadata={"bounds": (least, most)})


def one_of(*choices: str) -> str:
    """Declare a detector's parameter with named values, which is checked at each fit.

    Args:
        *choices: The values, the default first.

    Returns:
        What to assign to the annotated attribute.

    Example:
        >>> from shad_datasets.detectors.base import one_of
        >>> class Mine(Detector):
        ...     norm: str = one_of("l2", "l1")
        >>> Mine().norm
        'l2'
    """
    return field(default=choices[0], metadata={"choices": choices})


def _check_bounds(name: str, value: Any, types: tuple[Any, ...], least: float, most: float) -> None:
    if value is None and type(None) in types:
        return
    whole = int in types
    if not (isinstance(value, Integral if whole else Real) and least <= float(value) <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a {'whole number' if whole else 'number'} {limits}, not {value!r}")


@dataclass_transform(kw_only_default=True, eq_default=False)
class Parameters:
    """A subclass's annotated attributes become its keyword parameters."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(kw_only=True, eq=False, repr=False, init="__init__" not in vars(cls))(cls)

    @classmethod
    @cache  # reading a signature takes as long as a small fit
    def _defaults(cls) -> dict[str, Any]:
        accepted = sorted(inspect.signature(cls).parameters.items())
        return {name: one.default for name, one in accepted if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}

    def get_params(self, deep: bool = True) -> ParameterValues:
        """The parameters, as scikit-learn's `clone` and searches ask for them.

        Args:
            deep: Accepted for scikit-learn's sake, and ignored.

        Returns:
            Each parameter's value, by name.

        Example:
            >>> get_detector("zscore", smooth=True).get_params()["smooth"]
            True
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: object) -> Self:
        """Change parameters. Fit again afterwards.

        Args:
            **params: Their new values. An unknown name is refused with the nearest.

        Returns:
            The same object.

        Example:
            >>> get_detector("knn").set_params(n_neighbors=3)
            KNN(n_neighbors=3)
        """
        known = self._defaults()
        if unknown := sorted(set(params) - set(known)):
            nearest = get_close_matches(unknown[0], known, n=1, cutoff=0)
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}; the nearest is {nearest[0]!r}")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def check_parameters(self) -> None:
        """Raise ValueError if a parameter is outside what was declared for it."""
        for parameter in fields(self):  # type: ignore[arg-type]
            name, value, rules = parameter.name, getattr(self, parameter.name), parameter.metadata
            if "choices" in rules and value not in rules["choices"]:
                raise ValueError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
            if parameter.type is bool and not isinstance(value, bool):
                raise ValueError(f"{name} must be True or False, not {value!r}")
            if "bounds" in rules:
                declared = get_type_hints(type(self))[name] if isinstance(parameter.type, str) else parameter.type
                _check_bounds(name, value, get_args(declared) or (declared,), *rules["bounds"])

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = (f"{name}={own!r}" for name, own in self.get_params().items() if repr(own) != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()
