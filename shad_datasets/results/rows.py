"""What a result row holds. The stored schema is made from these annotations."""

from typing import Literal, TypedDict

import numpy as np

FORMAT_VERSION = 2


class Pool(TypedDict):
    """Attributions, pooled over each labelled segment of one label set, as a flat `(segment, metric)`."""

    clock: str  # the label set's prefix
    pooling: str
    values: np.ndarray


class Blame(TypedDict):
    """Attributions over time, for the eye: each component's highest in each stretch of rows. No figure uses them."""

    components: list[str]
    starts: bytes  # each stretch's first row within the graded rows, as little-endian 32-bit numbers
    levels: bytes  # `(component, stretch)`, from 0 to 255


class Row(TypedDict, total=False):
    """One method's result on one series with one seed. It is filled in by stages, and unknown cells stay empty."""

    dataset: str
    series: str
    detector: str
    seed: int
    status: Literal["ok", "failed", "not_scorable"]
    figures: dict[str, float]  # each becomes a column
    simulated: bool
    error: str | None
    notes: str | None
    filled: str | None

    # What makes a comparison unlike
    smoothing: Literal["standard", "own"] | None
    looks_ahead: bool | None
    tuned_on: str | None
    uses: str | None  # which of the call `graph` and the `alert` it was given and takes into account
    ours: bool
    trivial: bool
    reduced: bool
    trained_windows: int | None
    n_parameters: int | None

    # The rest of its MethodId
    origin: str
    method: str | None
    spec: str | None
    params: str
    code_hash: str
    state_hash: str

    # What was graded
    group: str | None
    fold: str | None
    anomaly_type: str | None
    split: str | None
    task: int
    first_row: int
    rows: int
    train_rows: int
    train_anomalies: int | None
    dataset_series: int
    fold_series: int
    unread_files: int
    data_fingerprint: str

    # How
    protocol: str
    run_options: str | None  # JSON: the options that name the data and the protocol, if a command can name them
    fit_on: str
    grading: str
    auto_thresholds: bool  # whether the labels decided the number of VUS thresholds
    threshold_rule: str
    threshold: float
    definitions: str  # JSON: the version and direction of users' measures, and of built-in ones past version 1

    # At what cost
    fit_seconds: float
    score_seconds: float
    fit_cpu_seconds: float
    score_cpu_seconds: float
    peak_memory_mb: float
    peak_gpu_memory_mb: float | None

    # Bookkeeping
    key: str
    grading_key: str
    scores_hash: str
    run_id: str
    written: int
    format_version: int
    package_version: str
    loaded: str | None  # JSON: the version of each module, library and file that the method used
    traceback: str | None
    data_path: str | None  # from the working folder, where the data lay within it

    # The raw output, from which all figures can be made again
    scores: np.ndarray
    train_quantiles: np.ndarray | None
    attributions: list[Pool] | None
    blame: Blame | None


RAW_COLUMNS = ("scores", "train_quantiles", "attributions", "blame")
LOCAL_COLUMNS = ("loaded", "traceback", "data_path")  # they name this machine's files, and never leave it
