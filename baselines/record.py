"""Redo the results that ship with the package. Repeated, it goes on where it stopped."""

import argparse
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from shad_datasets import Advisor, get_protocol, load_results, load_source, run, save_summary

RECORDED = Path(__file__).with_name("recorded")
DETECTION = ("asd", "smd-2", "skab", "nab", "jumpstarter-2", "cloud-monitoring", "smap", "msl")
_CLASSICAL = "trivial,triage,classical"
_CAUSAL = (
    "trivial,triage,knn,lof,hbos,pca,kmeans,iforest,cblof,robust_pca,ocsvm,mcd,stat_threshold,zms,arima,sarima,"
    "spectral_residual,left_stampi,eif,copod,ecod,loda"
)
# Cheapest first, and each is saved when it ends, so that a recording that is cut short is still of use.
_NETWORKS = "torsk vae dagmm autoencoder lstmed nlinear dlinear fits cnn usad lstm_ad omni_anomaly"


class Part(NamedTuple):
    """Each of the `batches` of detectors is run on all of the `data`, and saved in `folder`."""

    folder: str
    protocol: str
    data: tuple[str, ...]
    batches: list[str]
    seeds: int


PARTS = {
    "classical": Part("tab/classical", "tab", DETECTION, [_CLASSICAL], seeds=3),
    "causes": Part("tab/causes", "tab", ("petshop-steady", "nezha"), ["root_cause,triage,zscore"], seeds=3),
    "explanation": Part("tab/causes", "tab", ("asd", "smd-2"), ["root_cause"], seeds=3),
    "online": Part("online", "online", DETECTION, [_CAUSAL], seeds=3),
    "shad": Part("asd", "shad", ("asd",), ["random,shad_paper"], seeds=1),
    "networks": Part("tab/neural", "tab", DETECTION, _NETWORKS.split(), seeds=1),
}


def _keep(rows: pd.DataFrame, file: Path) -> None:
    """Replace these methods' rows in a recorded file, and leave the others."""
    if file.exists():
        earlier = load_results(file)
        same_data = earlier["data_fingerprint"] == rows["data_fingerprint"].iloc[0]
        rows = pd.concat([earlier[same_data & ~earlier["detector"].isin(rows["detector"])], rows])
    save_summary(rows, file)


def _keep_features(name: str, file: Path) -> None:
    """What `recommend` compares a user's series with."""
    source = get_protocol("tab").tasks(load_source(name))
    table = pd.DataFrame({"dataset": source.name, "series": one.id, **Advisor.features(one)} for one in source.test)
    if file.exists():
        earlier = pd.read_csv(file, dtype={"series": str})
        table = pd.concat([earlier[earlier["dataset"] != source.name], table])
    table.sort_values(["dataset", "series"]).to_csv(file, index=False, float_format="%.4g")


def _record(part: Part, detectors: str, data: str, options: argparse.Namespace) -> int:
    """Returns the number of rows that failed."""
    rows = run(detectors, data, part.protocol, options.results, seeds=part.seeds, workers=options.workers)
    _keep(rows, options.out / part.folder / f"{rows['dataset'].iloc[0]}.parquet")
    if part is PARTS["classical"]:
        _keep_features(data, options.out / "tab" / "features.csv")
    failed = rows.loc[rows["status"] == "failed", "detector"]
    print(f"{part.folder}, {data}: {len(rows):,} rows, of which {len(failed)} failed", *failed.unique(), flush=True)
    return len(failed)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m baselines record", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    parser.add_argument("--data", action="append", metavar="NAME", help="in place of the part's own; repeatable")
    parser.add_argument("--detectors", action="append", metavar="A,B", help="in place of the part's own; repeatable")
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    parser.add_argument("--results", default="results-recording", metavar="DIR", help="for the raw scores")
    parser.add_argument("--out", type=Path, default=RECORDED, metavar="DIR", help="(default: baselines/recorded)")
    options = parser.parse_args(arguments)

    failures = 0
    for part in (PARTS[name] for name in options.part or PARTS):
        for detectors in options.detectors or part.batches:
            for data in options.data or part.data:
                failures += _record(part, detectors, data, options)
    return int(failures > 0)
