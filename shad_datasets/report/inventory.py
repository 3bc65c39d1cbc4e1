"""What there is: the methods, and a data set's series."""

import shlex

import numpy as np
import pandas as pd

from ..analysis.advice import Advice
from ..data.characteristics import CUT_OFFS
from ..data.collections import list_datasets
from ..data.series import Source
from ..data.splits import split_source
from ..detectors.registry import GROUPS, METHODS
from ..metrics import METRIC_KEYS
from ..results.breakdowns import characteristics_table
from ..running.protocols import PROTOCOLS
from .text import SIMULATED, as_text, plain


def describe_methods() -> str:
    table = pd.DataFrame(
        {
            "detector": name,
            "family": method.family,
            "supervision": method.supervision,
            "extra": method.extra,
            "paper": method.paper or None,
            "licence": method.licence,
        }
        for name, method in METHODS.items()
    )
    lists = {"Groups": [*GROUPS], "Protocols": [*PROTOCOLS], "Measures": [*METRIC_KEYS]}
    return "\n".join([as_text(table), "", *(f"{title}: {', '.join(names)}" for title, names in lists.items())])


def describe_datasets() -> str:
    table = list_datasets()
    table["download"] = np.where(table["fingerprint"].notna(), "checksum", "no checksum")
    table.loc[table["by_hand"], "download"] = "by hand"
    table["series"] = [None if count is pd.NA else str(count) for count in table["series"]]
    return (
        as_text(table[["name", "series", "folds", "download", "licence", "about"]])
        + "\n\nPass a name to --data or to `shad prepare`. SHAD itself comes from `shad prepare` alone."
    )


def describe_source(source: Source) -> str:
    source = split_source(source)
    series = pd.DataFrame(
        {
            "split": one.split,
            "group": one.group,
            "series": 1,
            "rows": len(one),
            "metrics": one.values.shape[1],
            "anomalous": np.nan if one.labels is None else one.labels.sum(),
            "blank": np.isnan(one.values).mean() * len(one),
        }
        for one in source
    )
    groups = series.groupby(["split", "group"], dropna=False, sort=False)
    table = groups.sum(min_count=1).assign(metrics=groups["metrics"].max())
    table[["anomalous", "blank"]] = table[["anomalous", "blank"]].div(table["rows"], axis=0)
    table = table.rename(columns={"anomalous": "anomaly share", "blank": "blank share"}).reset_index()
    heading = f"{plain(source.name)}: {len(series)} series in {len(source.tasks)} task(s), "
    heading += f"split {source.split}, protocol {source.protocol}"
    marks = [SIMULATED] if source.simulated else []
    marks += [f"Not read: {plain(line)}" for line in source.unread]
    return "\n".join([heading, *marks, "", as_text(table.dropna(axis=1, how="all"))])


def describe_characteristics(source: Source) -> str:
    table = characteristics_table(split_source(source))
    flagged = ", ".join(f"{name} {(table[name] >= cut_off).sum()}" for name, cut_off in CUT_OFFS.items())
    return f"{as_text(table.reset_index())}\n\nFlagged, of {len(table)} test series: {flagged}"


def describe_advice(advice: Advice, best_overall: str, top: int) -> str:
    evidence = advice.evidence
    shortlist = dict.fromkeys([*advice.methods["detector"].head(3), best_overall])
    return "\n\n".join(
        [
            f"On the {len(evidence)} most similar recorded series, where chance is {evidence['chance'].mean():.3f}. "
            "The cost is for one series.\n" + as_text(advice.methods.head(top)),
            "The nearest of those series\n" + as_text(evidence.head(top)),
            "With whole data sets left out, such advice was hardly better than always taking the best method overall, "
            f"which is {best_overall}. triage is our own, and was tuned on most of the recorded series.",
            "With a few labels, compare on your own data: shad run --data FILE --detectors "
            + shlex.quote(",".join(shortlist)),
        ]
    )


def describe_audit(checks: pd.DataFrame) -> str:
    first, count = checks.iloc[0], checks["problem"].sum()
    heading = f"{plain(first['dataset'])}: {count or 'no'} {'problem' if count == 1 else 'problems'}"
    table = checks[["check", "figure", "problem", "finding"]].assign(problem=np.where(checks["problem"], "yes", "no"))
    return f"{heading}\n{SIMULATED}\n\n{as_text(table)}" if first["simulated"] else f"{heading}\n\n{as_text(table)}"
