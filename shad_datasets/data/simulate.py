"""Write a simulated copy of the release: its file layout, its registry's faults, and its traps."""

import io
from collections import defaultdict
from copy import copy
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from lxml import etree
from lxml.builder import E
from tqdm.auto import tqdm

from .aliases import Place, as_path
from .atomic_files import own_folder
from .shad.catalog import CATALOG, NAMES, component_columns
from .shad.experiments import FIRST_JUNE_LAUNCH, GROUPS, NOMINAL, Experiment, Fault, experiments
from .shad.release import LABEL_COLUMNS, SIMULATED_COLUMN, TIME_COLUMN
from .shad.telemetry import RUN_MINUTES, during, simulate_run


def simulate(folder: Place, series: int | None = None, seed: int = 0) -> Path:
    """Write a simulated copy of SHAD's release, for demonstrations and tests.

    Every CSV has a `simulated` column and every annotation a `<simulated>` element, so the mark survives copying.

    Args:
        folder: Where to write. Only a folder that this package wrote is ever replaced.
        series: How many runs, taking the groups in turn; by default all 215.
        seed: The same seed gives the same files.

    Returns:
        The folder, which `load_source` and `prepare` read.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> load_source(simulate("release", series=2)).name
        'shad-simulated'
    """
    with own_folder(as_path(folder)) as root:
        (root / "Annotations").mkdir()
        for run in tqdm(_choose(series), desc="Simulating", unit=" series", disable=None, leave=False):
            legacy = run.id > FIRST_JUNE_LAUNCH and int(run.id) % 3 != 2
            names = [_legacy_name(name) for name in NAMES] if legacy else list(NAMES)
            csv = root / "Dataset" / run.group / f"{run.id}.csv"
            csv.parent.mkdir(parents=True, exist_ok=True)
            csv.write_bytes(_csv(run, names, np.random.default_rng([seed, int(run.id)])))
            (root / "Annotations" / f"{run.id}.xml").write_bytes(_xml(run, names))
    return as_path(folder)


def _choose(count: int | None) -> list[Experiment]:
    registry = experiments()
    if count is not None and not 1 <= count <= len(registry):
        raise ValueError(f"the number of series must be from 1 to {len(registry)}, not {count}")
    by_group = {group: [run for run in registry.values() if run.group == group] for group in GROUPS}
    # Nominal runs take two turns, from both ends, so that a small set can train and has legacy names.
    nominal = by_group.pop(NOMINAL)
    first, *others = by_group.values()
    turns = zip_longest(nominal[:41], first, nominal[:40:-1], *others)
    return [run for turn in turns for run in turn if run][:count]


def _legacy_name(name: str) -> str:
    return f"s{int(name[5]) - 1}{name[6:]}" if name.startswith("store") else name


def _csv(run: Experiment, names: list[str], rng: np.random.Generator) -> bytes:
    # Faults keep the launch's clock and labels the first row's, some ten minutes later.
    launch = int(run.id)
    first_row = (launch // 60 + int(rng.integers(11, 15))) * 60
    since_first = np.arange(RUN_MINUTES - (first_row - launch) // 60)
    values, recorded = simulate_run(run, since_first + (first_row - launch) / 60, rng)
    labels = np.zeros(values.shape, dtype=np.int8)
    recorded[0] = True
    for fault in run.faults:
        labels[np.ix_(during(fault, since_first), np.array(component_columns(fault.store, fault.disk)))] = 1
        recorded[fault.onset_minutes] = True  # or a one-minute fault could lose its only row

    moments = (first_row + 60 * since_first) * 1000 + rng.integers(10, 60, len(since_first))
    times = np.datetime_as_string(moments[recorded].astype("datetime64[ms]"), unit="us")
    columns = [
        pa.array([f"{time.replace('T', ' ')}+00:00" for time in times]),
        *(pa.array(column, from_pandas=True) for column in values[recorded].T.copy()),
        *labels[recorded].T.copy(),
        labels[recorded].max(axis=1),
        np.ones(len(times), dtype=np.int8),
    ]
    label_names = [label.replace(name, spelled) for label, name, spelled in zip(LABEL_COLUMNS, NAMES, names)]
    header = [TIME_COLUMN, *names, *label_names, "label", SIMULATED_COLUMN]
    file = io.BytesIO()
    file.write(",".join(header).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=header), file, options)
    return file.getvalue()


def _anomaly(fault: Fault, related: list[str]) -> etree._Element:
    return E.anomaly(
        E.offset_minutes(str(fault.onset_minutes)),
        E.duration_minutes("None" if fault.permanent else str(fault.duration_minutes)),
        E.store(str(fault.store)),
        E.disk(fault.disk or ""),
        E.degradation(f"{max(stage.delay_ms for stage in fault.stages):g}ms" if fault.stages else ""),
        E.related_dimensions(*map(E.dimension, related)),
    )


def _xml(run: Experiment, names: list[str]) -> bytes:
    anomalies = defaultdict(list)
    for fault in run.faults:
        related = [names[column] for column in component_columns(fault.store, fault.disk)]
        anomaly = _anomaly(fault, related)
        for name in related:
            anomalies[name].append(copy(anomaly))
    descriptions = ["Time of the row", *(metric.description for metric in CATALOG)]
    faults = "; ".join(
        f"store {fault.store} {fault.disk or ''} at minute {fault.onset_minutes}" for fault in run.faults
    )
    root = E.dataset(
        E.id(run.id),
        E.simulated("true"),
        E.anomaly_presence(str(bool(run.faults)).lower()),
        *(E(field, value) for field, value in GROUPS[run.group]._asdict().items()),
        E.textual_explanation(" ".join(f"SIMULATED {run.group} run. {faults}".split())),
        E.dimensions(
            *(
                E.dimension(E.name(name), E.description(description), E.anomalies(*anomalies[name]))
                for name, description in zip([TIME_COLUMN, *names], descriptions)
            )
        ),
    )
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
