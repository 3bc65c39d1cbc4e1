"""Ask a model the five questions about each series, paying only for what the results folder lacks."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from typing import Any, Literal, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from .. import __version__
from ..data.aliases import Data, Place
from ..data.loading import load_source
from ..data.series import Series
from ..data.shad.questions import reference
from ..metrics.checks import whole_number
from ..results.hashing import digest
from .answers import answer_rows, choose_series, describe_data
from .chat import Chat, clean_endpoint
from .parsing import without_reasoning
from .picture import COLUMNS, PANEL
from .prompts import check_level, description_prompt, question_prompt
from .representations import VERSIONS, Representation, check_representation, select_metrics
from .transcripts import Transcript, Transcripts
from .vendors import PassingError, RefusedError, UnreachableError, is_cut_short

# For the dry run's estimate
_PIXELS_PER_TOKEN, _TOKENS_PER_METRIC, _DESCRIPTION_TOKENS = 750, 140, 600


class Cost(NamedTuple):
    """What a dry run of `probe` returns. It prints as a sentence.

    Attributes:
        calls: Those that are still to make.
        stored: Those that the results folder holds already.
        input_tokens: A rough count, for the calls to make.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> data = simulate("release", series=2)
        >>> cost = probe(data, endpoint="http://localhost:8000/v1", model="my-model", dry_run=True)
        >>> cost.calls, cost.stored
        (2, 0)
    """

    calls: int
    stored: int
    input_tokens: int

    def __str__(self) -> str:
        return f"{self.calls:,} calls, with roughly {self.input_tokens:,} input tokens; {self.stored:,} are stored"


class _Probe:
    """The calls for one model, representation and level."""

    def __init__(self, store: Transcripts, about: dict[str, Any], level: int, chosen: list[Series]) -> None:
        self.store, self.about, self.level = store, about, level
        self.representation = about["representation"]
        self.references = {series: reference(series) for series in chosen}
        self.steps = ("describe", "answer") if self.representation == "description" else ("answer",)
        self.accepted = threading.Event()  # the server has answered a request like these

    def _prompt(self, series: Series, step: str, text: str = "") -> str:
        if step == "describe":
            return description_prompt(len(series))
        return question_prompt(self.references[series], self.level, self.representation, text)

    def _key(self, series: Series, repeat: int, step: str) -> str:
        """All that can change a reply. A description does not depend on the level, and serves all three."""
        same = [self.about[name] for name in ("data_fingerprint", "endpoint", "settings", "representation", "metrics")]
        prompts = [self._prompt(series, one) for one in self.steps[: self.steps.index(step) + 1]]
        version = VERSIONS[self.representation]
        return digest(same, version, series.id, repeat, prompts, self.level if step == "answer" else None)

    def _stored(self, series: Series, repeat: int, step: str) -> Transcript | None:
        transcript = self.store.get(self._key(series, repeat, step))
        if transcript is None or transcript["status"] != "ok":
            return None
        described = step == "answer" and "describe" in self.steps
        # An answer falls with the description that it was given.
        if described and (description := self.store.get(self._key(series, repeat, "describe"))):
            stands = description["status"] == "ok" and without_reasoning(description["reply"]) in transcript["prompt"]
            return transcript if stands else None
        return transcript

    def estimate(self, work: list[tuple[Series, int]]) -> Cost:
        metrics = len(self.about["metrics"])
        picture = min(metrics, COLUMNS) * math.ceil(metrics / COLUMNS) * math.prod(PANEL) // _PIXELS_PER_TOKEN
        shown = {"image": picture, "catch22": metrics * _TOKENS_PER_METRIC, "description": _DESCRIPTION_TOKENS}
        shown["evidence"] = _DESCRIPTION_TOKENS
        left = [
            (series, step) for series, repeat in work for step in self.steps if not self._stored(series, repeat, step)
        ]
        tokens = (
            len(self._prompt(s, step)) // 4 + shown["image" if step == "describe" else self.representation]
            for s, step in left
        )
        return Cost(len(left), len(work) * len(self.steps) - len(left), sum(tokens))

    def finished(self, series: Series, repeat: int) -> Transcript | None:
        return self._stored(series, repeat, "answer")

    def ask(self, chat: Chat, series: Series, repeat: int) -> Transcript:
        """The answer's transcript. A failure at either step is stored as a failed answer, to be tried again."""
        file, content = self.store.representation(select_metrics(series, self.about["metrics"]), self.representation)
        text = "" if file.endswith(".png") else content.decode()
        from_description: Transcript = {}
        for step in self.steps:
            prompt, pictured = self._prompt(series, step, text), step == "describe" or self.representation == "image"
            record = self._record(series, repeat, step) | {"prompt": prompt, "image": file if pictured else None}
            try:
                if (transcript := self._stored(series, repeat, step)) is None:
                    reply = chat.ask(prompt, content if pictured else None, **self.about["settings"])
                    transcript = self.store.put(record | from_description | {"status": "ok", **reply._asdict()})
            except (PassingError, RefusedError) as error:
                # Until one request has gone through, a refusal or a closed door is about the set-up, not the series.
                setup = isinstance(error, RefusedError | UnreachableError) and not self.accepted.is_set()
                if setup or getattr(error, "fatal", False):
                    raise (error if isinstance(error, RefusedError) else ConnectionError(str(error))) from None
                return self.store.put(
                    record | self._record(series, repeat, "answer") | {"status": "failed", "error": str(error)}
                )
            text = without_reasoning(transcript["reply"])
            from_description = {"description_cut_short": is_cut_short(transcript.get("response", {}))}
        self.accepted.set()
        return transcript  # type: ignore[return-value]

    def _record(self, series: Series, repeat: int, step: str) -> Transcript:
        return self.about | {
            "key": self._key(series, repeat, step),
            "series": series.id,
            "repeat": repeat,
            "step": step,
            "level": self.level if step == "answer" else None,
            "reference": self.references[series],  # for grading; it is never sent
            "written": time.time_ns(),
        }


def probe(
    data: Data = "shad",
    *,
    endpoint: str,
    model: str,
    api_key: str | None = None,
    representation: Representation = "image",
    level: Literal[0, 1, 2] = 0,
    repeats: int = 1,
    out: Place = "results",
    fold: str | None = None,
    metrics: Sequence[str] | str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    concurrency: int = 4,
    timeout: float = 600,
    retries: int = 4,
    check_tokens: bool = True,
    dry_run: bool = False,
) -> pd.DataFrame | Cost:
    """Ask a model about every series, store the transcripts, and return a row for each series and repeat.

    Args:
        data: SHAD, or some of its series, in any form that `load_source` reads.
        endpoint: The URL of an OpenAI-compatible server.
        model: The model's name on that server.
        api_key: The only key that is ever sent.
        representation: What the model is shown: `image`, `catch22`, `description` or `evidence`.
        level: 1 tells the model whether there is an anomaly, and 2 also where.
        repeats: How often each question is asked.
        out: The results folder. What it holds already is not asked again.
        fold: `dev`, `frozen`, or `paper` for the 144 series of the paper's study.
        metrics: Patterns, such as `store1-*`, for the metrics to show.
        temperature: By default the server's.
        max_tokens: The longest reply, by default the server's.
        concurrency: Calls at once.
        timeout: Seconds for one request.
        retries: How often a rate limit, a timeout or a server's fault is retried.
        check_tokens: Stop if the server seems to drop the picture or cut the prompt.
        dry_run: Ask nothing, and estimate the cost.

    Returns:
        The rows that `rank_answers` takes or, from a dry run, the number of calls and roughly their tokens.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> data = simulate("release", series=2)
        >>> probe(data, endpoint="http://localhost:8000/v1", model="my-model", repeats=5, dry_run=True).calls
        10
    """
    check_representation(representation)
    check_level(level)
    for name, value, least in (("repeats", repeats, 1), ("concurrency", concurrency, 1), ("retries", retries, 0)):
        whole_number(value, name, least, 1000)
    if max_tokens is not None:
        whole_number(max_tokens, "max_tokens", 1, 10**7)
    if not model.strip():
        raise ValueError("the model's name is empty; give the one that the server knows it by")
    if temperature is not None and not 0 <= temperature < math.inf:
        raise ValueError(f"the temperature must be a number from 0 up, not {temperature}")
    if not 0 < timeout < math.inf:
        raise ValueError(f"the timeout must be a positive number of seconds, not {timeout}")
    endpoint, source = clean_endpoint(endpoint), load_source(data)
    chosen = choose_series(source, fold)
    settings = {"model": model, "temperature": temperature, "max_tokens": max_tokens}
    about = describe_data(source, chosen) | {
        "package_version": __version__,
        "endpoint": endpoint,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "representation": representation,
        "metrics": list(select_metrics(chosen[0], metrics).names or ()),
    }
    calls = _Probe(Transcripts(out), about, level, chosen)
    work = [(series, repeat) for series in chosen for repeat in range(repeats)]
    if dry_run:
        return calls.estimate(work)
    stored = {item: calls.finished(*item) for item in work}
    transcripts = [transcript | about for transcript in stored.values() if transcript]
    if transcripts:
        calls.accepted.set()
    if left := [item for item in work if not stored[item]]:
        with closing(Chat(endpoint, api_key, timeout, retries, check_tokens)) as chat:
            transcripts += _ask_all(calls, chat, left, concurrency)
    return answer_rows(transcripts)


def _ask_all(calls: _Probe, chat: Chat, work: list[tuple[Series, int]], concurrency: int) -> list[Transcript]:
    stopping = chat.stopping

    def ask(item: tuple[Series, int]) -> Any:
        try:
            return None if stopping.is_set() else calls.ask(chat, *item)
        except BaseException:
            stopping.set()
            raise

    with tqdm(desc="Asking", total=len(work), unit=" answers", smoothing=0, disable=None) as progress:
        # The first goes alone, so that a wrong key or model costs one request.
        transcripts = [ask(work[0])]
        progress.update()
        # Leaving the pool waits for the calls under way, which are paid for, so that they are stored.
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                for future in as_completed([pool.submit(ask, item) for item in work[1:]]):
                    transcripts.append(future.result())
                    progress.update()
            finally:
                stopping.set()
    return transcripts
