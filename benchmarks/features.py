"""Each feature as a function, a command and an `evaluate` module: on a small input, a usual one, and ten times that.

    python -m benchmarks.features [one_file | many_series | measures | probes]

Most have no peer, so each stands beside a baseline: the least that a script of one's own would have to do.
"""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import evaluate
import numpy as np
import pandas as pd
import requests

import shad_datasets as package
from shad_datasets import metrics
from shad_datasets.resources import resource
from tests.scripted_model import scripted_server

from .inputs import table, write_long, write_prometheus
from .timing import best, heading, python, row, shad

SIZES = ("small", "usual", "ten times")
METHODS = "hbos,pca,zscore,difference,random"


class Feature(NamedTuple):
    """`call` and `command` work on the files of the current folder."""

    name: str
    call: Callable[[], object] | None
    command: str | None
    baseline: Callable[[], object]


def _seconds(call: Callable[[], object], size: str) -> float:
    """The smaller inputs come first, so that the largest needs no second call to leave the imports out."""
    return best(call, 0.2, least=1 if size == SIZES[-1] else 2)


def _command(words: str) -> tuple[float, float]:
    words, _, piped = words.partition(" < ")
    if not piped:
        return shad(*shlex.split(words))
    with Path(piped).open("rb") as stdin:
        return shad(*shlex.split(words), stdin=stdin)


def _time(title: str, make_input: Callable[[int], None], amounts: tuple[int, ...], features: list[Feature]) -> None:
    with TemporaryDirectory() as root:
        for size, amount in zip(SIZES, amounts):
            (Path(root) / size).mkdir()
            with chdir(Path(root) / size):
                make_input(amount)
        calls = (f"{amount:,}: call, s" for amount in amounts)
        commands = (f"{amount:,}: command, s" for amount in amounts)
        heading(title, *calls, "Growth", "Times the baseline", *commands, "MB")
        for feature in features:
            called, commanded = [], []
            for size in SIZES:
                with chdir(Path(root) / size):
                    if feature.call:
                        called.append(_seconds(feature.call, size))
                    if feature.command:
                        commanded.append(_command(feature.command))
            seconds = called or [one for one, _ in commanded]
            with chdir(Path(root) / SIZES[-1]):
                ratios = seconds[-1] / seconds[-2], seconds[-1] / best(feature.baseline, 0.1, least=1)
            by_command = [*(one for one, _ in commanded), commanded[-1][1]] if commanded else [""] * 4
            row(feature.name, *(called or [""] * 3), *ratios, *by_command)


def _write_files(rows: int) -> None:
    frame = table(rows, 24)
    frame.to_csv("wide.csv")
    frame.to_csv("wide.csv.gz", compression={"method": "gzip", "compresslevel": 1})
    frame.to_parquet("wide.parquet")
    frame[: rows // 2].drop(columns="label").to_csv("healthy.csv")
    frame[rows // 2 :].drop(columns="label").to_csv("today.csv")
    frame[: rows // 10].to_excel("tenth.xlsx")
    write_long(frame, Path("long.csv"))
    write_prometheus(frame, Path("prometheus.json"))


def _stream() -> None:
    stream = package.get_detector("triage", causal=True).fit(pd.read_csv("healthy.csv", index_col=0)).stream()
    stream.score(pd.read_csv("today.csv", index_col=0))


def one_file() -> None:
    """The baseline is pandas reading the same file."""
    wide = partial(pd.read_csv, "wide.csv", parse_dates=[0])
    readers = {
        "wide.csv": wide,
        "wide.csv.gz": partial(pd.read_csv, "wide.csv.gz", parse_dates=[0]),
        "wide.parquet": partial(pd.read_parquet, "wide.parquet"),
        "tenth.xlsx": partial(pd.read_excel, "tenth.xlsx"),
        "long.csv": lambda: pd.read_csv("long.csv", parse_dates=[0]).pivot(index="timestamp", columns="metric"),
        "prometheus.json": lambda: [
            pd.DataFrame(one["values"]).astype(float) for one in pd.read_json("prometheus.json")["data"]["result"]
        ],
    }
    features = [
        Feature(f"Reading `{file}`", partial(package.load_source, file), f"list --data {file}", baseline)
        for file, baseline in readers.items()
    ]
    others = [
        (
            "`characteristics`",
            lambda: package.characteristics(package.load_series("wide.csv", "test")[0]),
            "list --characteristics --data wide.csv",
        ),
        ("`diagnose`", partial(package.diagnose, "wide.csv"), "diagnose wide.csv"),
        (
            "`diagnose`, with a reference",
            partial(package.diagnose, "today.csv", "healthy.csv"),
            "diagnose today.csv --reference healthy.csv",
        ),
        ("`stream`, and `--follow`", _stream, "diagnose --follow --reference healthy.csv < today.csv"),
        ("`audit`", partial(package.audit, "wide.csv"), "audit --data wide.csv"),
        ("`recommend`", partial(package.recommend, "wide.csv"), "recommend wide.csv"),
        ("`show`", partial(package.show, "wide.csv", out="page.html"), "show wide.csv --out page.html"),
        ("`show`, a figure", partial(package.show, "wide.csv", out="one.png"), "show wide.csv --out one.png"),
        (
            "`run`, `triage`",
            partial(package.run, "triage", "wide.csv", out=None, workers=0),
            "run --force --detectors triage --data wide.csv",
        ),
    ]
    _time("Rows of 24 metrics", _write_files, (1000, 20_000, 200_000), features + [Feature(*o, wide) for o in others])


def _write_series(count: int) -> None:
    source = package.generate_anomalies("mix", count, 2000, 6, seed=5)
    package.prepare(".", source, name="simulated")
    Path("scores").mkdir()
    for series in source.test:
        np.save(f"scores/{series.id}.npy", series.values.std(axis=1))
    package.run(METHODS, "simulated")


def many_series() -> None:
    """The baseline is pandas reading the data set and its results."""

    def read() -> object:
        return [
            pd.read_parquet(file) for folder in ("simulated", "results") for file in Path(folder).rglob("*.parquet")
        ]

    run, data = f"run --detectors {METHODS} --data simulated", "simulated"
    features = [
        ("`run`, five quick methods", partial(package.run, METHODS, data, out=None), f"{run} --out again --force"),
        ("`run`, all reused", partial(package.run, METHODS, data), run),
        ("`grade`", partial(package.grade, "scores", data), f"grade scores --data {data} --out graded"),
        ("`rank` of `load_results`", lambda: package.rank(package.load_results()), None),
        ("`compare`, with its files", lambda: package.compare("results").save("paper"), "compare --out paper"),
        ("`audit`", partial(package.audit, data), f"audit --data {data}"),
        ("`prepare`", partial(package.prepare, "copy", data), f"prepare --source {data} --out copy"),
        (
            "`leaderboard`",
            partial(package.leaderboard, "results", data, baselines=False),
            f"leaderboard --data {data} --no-baselines",
        ),
        (
            "`submit`, checking",
            partial(package.submit, data=data, dry_run=True),
            f"submit --data {data} --dry-run",
        ),
        (
            "`publish`, building",
            partial(package.publish, "org", data, dry_run=True),
            f"publish org --data {data} --dry-run",
        ),
    ]
    _time("Series of 2,000 rows by 6", _write_series, (2, 20, 200), [Feature(*one, read) for one in features])


def measures() -> None:
    """The baseline is NumPy sorting the scores."""
    sizes, rng = (1000, 100_000, 1_000_000), np.random.default_rng(0)
    ways = (f"{rows:,}: {way}, ms" for way in ("call", "`evaluate`") for rows in sizes)
    heading("Rows", *ways, "Growth", "Times a sort")
    functions = {name: getattr(metrics, name) for name in ("vus_pr", "vus_roc", "all_metrics", "ndcg")}
    for name, function in (functions | {"root_cause": metrics.cause_metrics}).items():
        module, called, wrapped = evaluate.load(str(resource(f"metrics/{name}"))), [], []
        for rows in sizes:
            labels = np.arange(rows) % 1000 >= 950
            if module.dimensions == 2:
                labels = labels[:, None] & (np.arange(20) < 3)
            scores = rng.normal(size=labels.shape) + labels
            called.append(1000 * best(partial(function, labels, scores), 0.2))
            wrapped.append(1000 * best(partial(module.compute, predictions=scores, references=labels), 0.2))
        sort = 1000 * best(partial(np.sort, scores), 0.2)
        row(f"`{name}`", *called, *wrapped, called[-1] / called[-2], called[-1] / sort)


def probes() -> None:
    """The baseline is `requests` sending the same calls, one by one, to a server that answers at once."""
    with TemporaryDirectory() as folder, chdir(folder), scripted_server() as server:
        data = str(package.prepare(simulated=True, series=11))
        heading("Calls", "`probe`, s", "Times the baseline", "`shad probe`, s", "MB", "Ranking the answers, s")
        settings = {"endpoint": server.url, "model": "scripted", "representation": "description"}
        package.probe(data, **settings, out="warm")
        for repeats in (1, 20, 200):
            server.requests.clear()
            called = best(partial(package.probe, data, **settings, repeats=repeats, out=f"call{repeats}"), 0, 1)
            bodies, address = [request["body"] for request in server.requests], f"{server.url}/chat/completions"
            bare = best(lambda bodies=bodies, address=address: [requests.post(address, json=b) for b in bodies], 0, 1)
            options = [word for name, value in settings.items() for word in (f"--{name}", value)]
            command = shad("probe", "--data", data, *options, "--repeats", repeats, "--out", f"command{repeats}")
            ranking = best(lambda repeats=repeats: package.rank_answers(package.load_answers(f"call{repeats}")), 0, 1)
            row(len(bodies), called, called / bare, *command, ranking)


if __name__ == "__main__":
    logging.getLogger("shad_datasets").setLevel(logging.ERROR)
    heading("Starting", "Seconds")
    row("`import numpy`", min(python("-c", "import numpy")[0] for _ in range(3)))
    row("`shad --help`", min(shad("--help")[0] for _ in range(3)))
    for part in (one_file, many_series, measures, probes):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
