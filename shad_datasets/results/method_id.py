"""Which method a result belongs to."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ..detectors.parameters import ParameterValues
from .rows import Row

if TYPE_CHECKING:
    import pandas as pd

Origin = Literal["built_in", "user", "outside"]


@dataclass(frozen=True)
class MethodId:
    """A method's identity. It is stored with each of its rows, and never parsed back from the label.

    Attributes:
        label: What tables call it. Any method can have any label.
        origin: `built_in`, the `user`'s own code, or scores made `outside` this package.
        name: Its name in the registry, if it is built in.
        spec: What `--detectors` takes to run it again. None for an object, or where that would need a credential.
        params: Its parameters. Under `searched` are the names of those whose lists are a search's candidates.
        code: A hash of its definition. A later one replaces the rows of an earlier.
        state: A hash of settings that `params` does not show. Two that differ are two methods.

    Example:
        >>> rows = run({"mine": "hbos(n_bins=5)"}, generate_anomalies(series=1), out=None, workers=0)
        >>> method = MethodId.of(rows.iloc[0])
        >>> method.label, method.name, method.params["n_bins"]
        ('mine', 'hbos', 5)
        >>> method.columns()["spec"]
        'hbos(n_bins=5)'
    """

    label: str
    origin: Origin
    name: str | None = None
    spec: str | None = None
    params: ParameterValues = field(default_factory=dict, hash=False)
    code: str = ""
    state: str = ""

    @property
    def grid(self) -> dict[str, list[object]]:
        """The candidates of its search, if it is one."""
        return {name: self.params[name] for name in self.params.get("searched", ())}

    def columns(self) -> Row:
        """Write it as a result row holds it.

        Returns:
            The columns `detector`, `origin`, `method`, `spec`, `params`, `code_hash` and `state_hash`.
        """
        return {
            "detector": self.label,
            "origin": self.origin,
            "method": self.name,
            "spec": self.spec,
            "params": json.dumps(self.params, sort_keys=True, default=str),
            "code_hash": self.code,
            "state_hash": self.state,
        }

    @classmethod
    def of(cls, row: "pd.Series") -> "MethodId":
        """Read it from a result row.

        Args:
            row: One row of what `run`, `grade` or `load_results` gave.

        Returns:
            The identity of the method that made the row.
        """
        name, spec = (text if isinstance(text, str) else None for text in (row["method"], row["spec"]))
        params = json.loads(row["params"])
        return cls(row["detector"], row["origin"], name, spec, params, row["code_hash"], row["state_hash"])
