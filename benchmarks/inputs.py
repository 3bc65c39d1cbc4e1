"""Generated tables, in each form that users save them in."""

import json
from pathlib import Path

import pandas as pd

from shad_datasets import generate_anomalies, load_source


def table(rows: int, metrics: int) -> pd.DataFrame:
    """One series with a row for each minute, and a `label`."""
    series = load_source(generate_anomalies("mix", 1, rows, metrics, seed=11), split="none").test[0]
    frame = series.to_frame().round(5).assign(label=series.labels)
    return frame.set_index(pd.date_range("2026", periods=rows, freq="min", name="timestamp"))


def write_long(frame: pd.DataFrame, path: Path) -> None:
    values = frame.drop(columns="label")
    values.melt(var_name="metric", ignore_index=False).sort_index(kind="stable").to_csv(path)


def write_prometheus(frame: pd.DataFrame, path: Path) -> None:
    seconds = frame.index.as_unit("s").astype(int).tolist()
    result = [
        {"metric": {"__name__": "load", "instance": name}, "values": list(zip(seconds, map(str, column)))}
        for name, column in frame.drop(columns="label").items()
    ]
    path.write_text(json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}))
