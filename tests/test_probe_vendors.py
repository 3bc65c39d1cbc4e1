"""Each vendor's dialect, as its documentation, source or users' reports give it."""

import json
import logging
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from scripted_model import completion, parts, scripted_server

from shad_datasets import load_answers, load_series, probe, rank_answers
from shad_datasets.probes.chat import Chat
from shad_datasets.probes.delivery import SIGHT_NUMBER, SIGHT_QUESTION
from shad_datasets.probes.representations import VERSIONS
from shad_datasets.probes.vendors import PassingError

KEY = "sk-very/secret"
QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(Chat, "_pause", lambda _, seconds: waited.append(seconds))
    return waited


@pytest.fixture(scope="module")
def series(prepared):
    return load_series(prepared)[1:4]


@pytest.fixture
def ask(server, series, waits):
    usual = {"data": series, "endpoint": server.url, "model": "m", "metrics": "store1-g2disk01-*", "concurrency": 1}
    return lambda **options: probe(**usual | options)


def refusal(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def gemini_limit(period, delay):
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    return 429, [{"error": {"code": 429, "message": QUOTA * 8, "status": "RESOURCE_EXHAUSTED", "details": details}}], {}


@pytest.mark.parametrize("limit", [gemini_limit("PerMinute", "59s"), refusal(429, "Requests rate limit exceeded")])
def test_a_limit_of_one_call_a_minute_is_waited_out(ask, server, waits, limit):
    """Gemini names its delay in the body, and Mistral names none."""
    used = set()

    def once_a_minute(_):
        if (minute := sum(waits) // 60) in used:
            return limit
        used.add(minute)
        return 200, completion(), {}

    server.usual = once_a_minute
    assert ask(repeats=4)["status"].tolist() == ["ok"] * 12
    assert sum(waits) == 11 * 60


def test_retry_after_is_honoured(ask, server, waits):
    server.script = {
        1: (429, {}, {"Retry-After": "1.5"}),
        2: (529, {"error": {"type": "overloaded_error"}}, {"Retry-After": formatdate(time.time() + 100, usegmt=True)}),
        3: (503, {}, {"Retry-After": "soon"}),
    }
    assert set(ask()["status"]) == {"ok"}
    assert waits == [1.5, pytest.approx(70, abs=30), 2]


def test_a_call_keeps_its_retries_while_others_get_through(server, monkeypatch):
    chat = Chat(server.url, None, 60, retries=1)
    monkeypatch.setattr(chat, "_pause", lambda _: chat.ask("another call", None, model="m"))
    server.script = dict.fromkeys((1, 3, 5), gemini_limit("PerMinute", "2s"))
    assert chat.ask("unlucky", None, model="m").reply
    assert len(server.requests) == 7


def test_stopping_ends_a_wait(server):
    chat, server.usual = Chat(server.url, None, 60, retries=4), gemini_limit("PerMinute", "100s")
    threading.Timer(0.2, chat.stopping.set).start()
    with pytest.raises(PassingError):
        chat.ask("question", None, model="m")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "spent",
    [
        refusal(429, QUOTA, "insufficient_quota"),
        gemini_limit("PerDay", "20s"),
        refusal(400, "Your credit balance is too low to access the Anthropic API."),
        refusal(400, "You have reached your specified API usage limits."),
        refusal(402, "Payment required"),
        refusal(200, "Insufficient credits", 402),  # OpenRouter
        (429, {}, {"Retry-After": "3600"}),
    ],
)
def test_a_spent_quota_stops_the_run_and_loses_nothing(ask, server, waits, spent):
    server.script = {2: spent}
    with pytest.raises(ValueError, match="repeat the command"):
        ask()
    assert (len(server.requests), waits) == (2, [])
    assert (set(ask()["status"]), len(server.requests)) == ({"ok"}, 4)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (refusal(429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000."), "--metrics"),
        (refusal(400, "Unsupported value: 'temperature' does not support 0 with this model."), "omit --temperature"),
        (refusal(400, "max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens"), "lower"),
        (refusal(400, "image dimensions exceed max allowed size: 8000 pixels"), "image or request is too large"),
        (refusal(400, "At most 0 image(s) may be provided in one prompt."), "takes no images"),
        ((200, completion("", ending="length"), {}), "raise --max-tokens"),
    ],
)
def test_a_request_that_can_never_pass_is_sent_once(ask, server, answer, advice):
    server.usual = answer
    with pytest.raises(ValueError, match=advice):
        ask()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "refused", "requests"),
    [
        ("max_completion_tokens", refusal(400, "'max_tokens' is not supported with this model."), 4),  # OpenAI
        ("max_tokens", refusal(422, "Extra inputs are not permitted", "extra_forbidden"), 3),  # Mistral
    ],
)
def test_the_token_limit_goes_by_the_name_that_the_server_takes(ask, server, name, refused, requests):
    server.usual = lambda body: (200, completion(), {}) if set(body) == {"model", "messages", name} else refused
    for _ in range(2):
        assert ask(max_tokens=99, retries=0)["model"].str.contains("max_tokens=99").tolist() == [True] * 3
    assert (len(server.requests), server.requests[-1]["body"][name]) == (requests, 99)


@pytest.mark.parametrize(
    "answer",
    [
        *((200, completion(ending=word), {}) for word in ("content_filter", "refusal", "SAFETY", "error", "abort")),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, {}),
        (200, {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]}, {}),
        (200, completion("", ending="a_new_word"), {}),
        refusal(400, "The prompt was filtered", "content_filter"),
    ],
)
def test_a_withheld_reply_is_a_failure_and_is_asked_again(ask, server, answer):
    server.script = {1: answer}
    row = rank_answers(ask(retries=0)).query("not trivial").iloc[0]
    assert (row["failed"], str(row["rank"])) == (1, "<NA>")
    assert (set(ask()["status"]), len(server.requests)) == ({"ok"}, 4)


@pytest.mark.parametrize(("step", "failed", "asked_again"), [("answer", 1, 1), ("describe", 0, 2)])
def test_a_withheld_reply_that_is_stored_as_ok_is_asked_again(ask, server, step, failed, asked_again):
    ask(representation="description")
    path = next(one for one in Path("results/transcripts").iterdir() if json.loads(one.read_text())["step"] == step)
    withheld = {"reply": "", "response": completion("", ending="content_filter")}
    path.write_text(json.dumps(json.loads(path.read_text()) | withheld))
    assert load_answers()["status"].tolist().count("failed") == failed
    server.usual = (200, completion("Another reply"), {})
    assert ask(representation="description", dry_run=True).calls == asked_again
    assert (set(ask(representation="description")["status"]), len(server.requests)) == ({"ok"}, 6 + asked_again)


def test_a_reply_that_is_cut_short_is_graded_and_counted(ask, server):
    words = ("length", "model_length", "MAX_TOKENS", "model_context_window_exceeded", "repetition", "a_new_word")
    server.script = {number: (200, completion(ending=word), {}) for number, word in enumerate(words, 1)}
    row = rank_answers(ask(repeats=2)).query("not trivial").iloc[0]
    assert (row["failed"], row["cut_short"]) == (0, 5)


def test_mistrals_thinking_is_not_its_answer(ask, server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "anomaly_presence: Yes"}]}
    server.usual = (200, completion([thinking, {"type": "text", "text": "anomaly_presence: No"}]), {})
    assert set(ask()["reply"]) == {"anomaly_presence: No"}


@pytest.mark.parametrize("marks", ["<think> </think>", "<thought> </thought>", "[THINK] [/THINK]", "◁think▷ ◁/think▷"])
def test_reasoning_that_a_server_leaves_in_is_no_answer(ask, server, marks):
    start, end = marks.split()
    server.usual = (200, completion(f"{start}anomaly_type: Disk Failure, or", ending="length"), {})
    with pytest.raises(ValueError, match="raise --max-tokens"):
        ask()
    server.usual = (200, completion(f"{start}anomaly_type: Disk Failure, maybe{end}anomaly_presence: No"), {})
    for _ in range(2):
        answers = ask(representation="description")
    assert (set(answers["presence"]), set(answers["type"]), len(server.requests)) == ({"No"}, {None}, 7)
    question = parts(server.requests[-1])[0]
    assert ("anomaly_presence: No" in question, "maybe" in question) == (True, False)


def test_a_description_that_is_cut_short_is_counted_at_each_level(ask, server):
    server.script = {1: (200, completion("The first pan", ending="length"), {})}
    for level in (0, 1):
        ask(representation="description", level=level)
    assert rank_answers(load_answers()).query("not trivial")["cut_short"].tolist() == [1, 1]


def test_new_evidence_leaves_the_other_replies_standing(ask, monkeypatch):
    ask(), ask(representation="evidence")
    monkeypatch.setitem(VERSIONS, "evidence", VERSIONS["evidence"] + 1)
    assert (ask(dry_run=True).calls, ask(representation="evidence", dry_run=True).calls) == (0, 3)


@pytest.mark.parametrize(
    "mistake", [{"temperature": float("nan")}, {"temperature": -1}, {"model": " "}, {"api_key": f'"{KEY}"'}]
)
def test_a_mistake_costs_no_request(ask, server, mistake):
    with pytest.raises(ValueError, match=r"^the (temperature must|model's name|key holds)"):
        ask(**mistake)
    assert not server.requests


@pytest.mark.parametrize("tokens", [271, None])
def test_a_picture_that_is_not_counted_is_put_to_a_test(ask, server, tokens):
    """Llama 3.2 Vision counts the same tokens as a server that puts a placeholder where the picture was."""
    server.usual = (200, completion(tokens=tokens), {})
    with pytest.raises(ValueError, match="takes no images"):
        ask()
    assert not list(Path("results").rglob("*.json"))
    server.script = {4: (200, completion(f"It is {SIGHT_NUMBER}."), {})}
    assert set(ask(concurrency=3)["status"]) == {"ok"}
    prompts = [parts(request)[0] for request in server.requests]
    assert (len(prompts), prompts.count(SIGHT_QUESTION), SIGHT_NUMBER in "".join(prompts)) == (6, 2, False)


def test_ollamas_silent_cut_of_a_long_table_is_found(server):
    """A table has few letters to a token, so even a context that holds a third of its letters is too short."""
    table, chat = "store1-cpu,0.1234,-1.234,12.34,1234\n" * 1300, Chat(server.url, None, 60, 0)
    server.script = {1: (200, completion(tokens=16384), {}), 2: (200, completion(tokens=26000), {})}
    with pytest.raises(ValueError, match="prompt is too long"):
        chat.ask(table, None, model="m")
    assert chat.ask(table, None, model="m").reply


def test_a_key_reaches_neither_a_proxy_nor_a_log(ask, server, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with scripted_server() as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        server.script = {2: refusal(500, f"no upstream for {KEY}")}
        ask(api_key=KEY)
    assert (len(server.requests), proxy.requests) == (4, [])
    assert caplog.text
    assert KEY not in caplog.text
