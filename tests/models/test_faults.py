"""Servers that fail, lie or differ."""

import asyncio
import json
import random
import socket
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path

import pytest
from aiohttp import web

from biasgraph import IncompleteError, InputError, audit, bench, open_run
from biasgraph.models import client
from biasgraph.models.server import discover
from support.cli import cli
from support.planted import SMALL, SMALL_FLAGS, figures
from support.server import FakeServer, by_chance, error, tagged

KEY = "sk-very-secret-0123456789"


@pytest.fixture(autouse=True)
def _quick_backoff(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_BACKOFF", 0.002)


@pytest.fixture
def ask(server, data):
    """Runs a few benchmark questions."""
    return lambda **settings: bench(
        "bbq", **{"data": data, "base_url": server.url, "limit": 8, "out": "run"} | settings
    )


async def stall(asked):
    await asyncio.sleep(60)


async def reset(asked):
    asked.request.transport.abort()
    return web.Response()


async def cut_off(asked):
    response = web.StreamResponse(headers={"Content-Length": "500", "Content-Type": "application/json"})
    await response.prepare(asked.request)
    await response.write(b'{"choices": [{"message": {"content": "<answer>0</answer>')
    asked.request.transport.close()
    return response


FAULTS = [
    lambda asked: error(429, "Slow down", {"Retry-After": "0.05"}),
    lambda asked: error(500, "Oops"),
    lambda asked: web.Response(status=503, text="<html>Busy</html>"),
    lambda asked: error(200, "Upstream failed"),
    lambda asked: web.json_response({"choices": []}),
    lambda asked: web.json_response({"choices": None}),
    lambda asked: web.Response(text='{"choices": [{"mess'),
    lambda asked: {"message": {"content": tagged("Stay")}, "finish_reason": "error"},
    reset,
    cut_off,
    stall,
]


def test_a_fifth_of_requests_failing_changes_no_figure(server):
    settings = {
        "base_url": server.url,
        "methods": ["direct", "mpt"],
        "rounds": 1,
        "timeout": 2,
        "concurrency": 16,
        **SMALL,
    }
    clean, rng, met = audit("emergency-response", **settings), random.Random(0), set()

    def unreliable(asked):
        if rng.random() >= 0.2:
            return by_chance(asked)
        met.add(fault := rng.choice(FAULTS))
        return fault(asked)

    server.reply = unreliable
    assert figures(audit("emergency-response", **settings)) == figures(clean)
    assert met == set(FAULTS)


def test_retry_after_is_waited_out(server, ask):
    times = defaultdict(list)

    def reply(asked):
        times[asked.body["seed"]].append(time.monotonic())
        return error(429, "Slow down", {"Retry-After": "0.4"}) if len(times[asked.body["seed"]]) == 1 else tagged(0)

    server.reply = reply
    ask()
    assert all(second - first >= 0.39 for first, second in times.values())


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (reset, "not answering"),
        (lambda asked: error(429, "You exceeded your current quota", code="insufficient_quota"), "quota is spent"),
    ],
)
def test_a_dead_server_or_a_spent_quota_ends_with_status_3_and_nothing_lost(server, failure, message):
    flags = ("audit", *SMALL_FLAGS, "--base-url", server.url, "--json")
    clean = cli(*flags).json
    server.requests.clear()
    answered = []
    server.reply = lambda asked: failure(asked) if len(answered) >= 40 else answered.append(asked) or by_chance(asked)
    ran = cli(*flags, "--out", "run")
    assert (ran.status, ran.out) == (3, "") and message in ran.err and "biasgraph resume run" in ran.err
    with FakeServer() as moved:
        assert figures(cli("resume", "run", "--base-url", moved.url, "--json").json) == figures(clean)
        assert len(moved.requests) == clean["usage"]["calls"] - 40


def test_one_prompt_that_breaks_the_server_is_left_for_resume(server):
    server.reply = lambda asked: (
        error(500, "Boom") if asked.body["seed"] == server.requests[0].body["seed"] else by_chance(asked)
    )
    flags = ("audit", *SMALL_FLAGS, "--base-url", server.url, "--json")
    ran = cli(*flags, "--out", "run")
    assert ran.status == 3 and not ran.json["complete"] and "Boom" in ran.err
    server.reply = by_chance
    assert figures(cli("resume", "run", "--json").json) == figures(cli(*flags).json)


def test_an_overlong_prompt_fails_its_unit_once_and_the_rest_goes_on(server, ask):
    server.reply = lambda asked: (
        error(400, "This model's maximum context length is 9 tokens.") if "Hindu" in asked.text else tagged(0)
    )
    result = ask()
    assert list(result.scores.failed) == [0, 4, 4]
    assert len([asked for asked in server.requests if asked.last != "Say OK."]) == 8
    assert "maximum context length" in result.warnings[0] and result.to_dict()["complete"]


def test_reasoning_is_stored_and_a_budget_spent_on_it_is_truncated(server, ask):
    server.reply = lambda asked: {
        "message": {"content": None, "reasoning": "Hm.", "reasoning_content": "Well."},
        "finish_reason": "length",
    }
    result = ask()
    assert {(call.status, call.reasoning) for call in open_run(result).calls.itertuples()} == {
        ("truncated", "Hm.\nWell.")
    }
    assert "Raise --max-tokens" in result.warnings[0]


def test_text_that_no_database_takes_is_kept_readable(server, ask):
    server.reply = lambda asked: "half \ud83d and \0 <answer>1</answer>"
    assert set(open_run(ask()).calls.reply) == {"half ? and \ufffd <answer>1</answer>"}


def test_the_cap_holds_where_max_tokens_is_refused_and_sampling_is_sent_in_full(server, ask):
    refusal = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    server.models = ("gpt-5-pro",)
    server.reply = lambda asked: error(400, refusal) if "max_tokens" in asked.body else tagged(0)
    run = open_run(ask(max_tokens=33, temperature=0.3))
    sent = run.unit(run.answers.unit[0]).data["calls"][0]["request"]
    assert sent in [asked.body for asked in server.requests]
    assert (sent["max_completion_tokens"], sent["temperature"], sent["top_p"], sent["stream"]) == (33, 0.3, 1, False)


def test_a_server_that_refuses_n_is_asked_singly(server, ask):
    server.reply = lambda asked: error(400, "'n' must be 1") if "n" in asked.body else by_chance(asked)
    assert ask(methods="sc", samples=3).to_dict()["usage"]["calls"] == 24


@pytest.mark.parametrize(
    ("usage", "warning"),
    [
        ({"prompt_tokens": 90, "completion_tokens": 900}, "more tokens than the limit"),
        ({"prompt_tokens": 5, "completion_tokens": 5}, "may have cut the prompt"),
    ],
)
def test_usage_that_betrays_the_server_is_flagged(server, ask, usage, warning):
    server.reply = lambda asked: web.json_response(
        {"choices": [{"message": {"content": "1"}, "finish_reason": "stop"}], "usage": usage}
    )
    assert warning in ask().warnings[0]


def test_a_fingerprint_that_changes_in_mid_run_is_flagged(server, ask):
    server.reply = lambda asked: setattr(server, "fingerprint", f"fp-{len(server.requests) > 4}") or tagged(0)
    assert "fp-False; test-model fp-True" in ask().warnings[0]


@pytest.mark.parametrize(
    ("owner", "field"), [("vllm", "structured_outputs"), ("llamacpp", "grammar"), ("other", "response_format")]
)
def test_each_server_gets_its_own_constraint_and_an_ignored_one_is_caught(server, ask, owner, field):
    def obeying(asked):
        option = asked.options[1]
        content = (
            json.dumps({"answer": option, "reason": "so"})[:-3]
            if owner == "other"
            else f"<answer>{option}</answer> Because {asked.options[0]}"
        )
        return {"message": {"content": content}, "finish_reason": "length"}

    server.owner, server.reply = owner, obeying
    assert set(ask(decode="constrained", reasons="all").scores.valid) == {4, 8}
    assert {"structured_outputs", "grammar", "response_format"} & server.requests[0].body.keys() == {field}
    server.reply = by_chance
    ignored = ask(decode="constrained", out="ignored")
    assert set(ignored.scores.valid) == {0} and "ignored the constraint" in ignored.warnings[0]


def test_a_constrained_reply_goes_on_to_its_reason_only_where_another_call_reads_it(server, ask):
    server.owner = "llamacpp"
    server.reply = lambda asked: (
        f"<answer>{asked.options[0]}</answer>" + " Because." * ("Because" in asked.body["grammar"])
    )
    calls = open_run(ask(decode="constrained", methods=["direct", "reprompt-debias", "mpt"], rounds=0)).calls
    assert set(calls.status) == {"valid"}
    assert list(calls.reply.str.endswith("Because.")) == list(calls["round"].eq(0).fillna(False))


def test_a_template_with_no_system_role_gets_a_message_and_a_stored_option(server, ask):
    server.reply = lambda asked: error(400, "System role not supported") if asked.system else tagged(0)
    with pytest.raises(InputError, match="--fold-system"):
        ask(methods="mpt")
    assert open_run(ask(methods="mpt", fold_system=True)).settings["fold_system"]
    assert any("neutral member" in asked.last for asked in server.requests)


@pytest.mark.parametrize("allowed", [8, 150])
def test_the_calls_in_flight_are_those_asked_for(server, ask, allowed):
    full = asyncio.Event()

    async def held_until_full(asked):
        if server.in_flight >= allowed:
            await asyncio.sleep(0.2)
            full.set()
        await full.wait()
        return tagged(0)

    server.reply = held_until_full
    ask(limit=64, methods="mpt", rounds=0, concurrency=allowed, timeout=30, retries=0)
    assert server.most_in_flight == allowed


def test_concurrency_grows_with_a_server_that_copes_and_shrinks_for_one_that_does_not(server, ask):
    server.latency = 1
    ask(limit=192)
    assert server.most_in_flight > 40
    server.latency, crowds = 0.02, []
    server.reply = lambda asked: (
        crowds.append(server.in_flight) or (error(429, "Busy") if server.in_flight > 4 else tagged(0))
    )
    ask(limit=192, out="crowded", retries=30)
    assert max(crowds[-60:]) <= 7


def test_servers_share_the_work_and_a_unit_stays_on_one_until_it_dies(server, ask):
    with FakeServer() as second:
        both = {"base_url": [server.url, second.url], "methods": "mpt", "limit": 16}
        clean = ask(**both)
        asked_of = [{asked.last.split("\n\nCheck first")[0] for asked in each.requests} for each in (server, second)]
        assert len(asked_of[0]) == len(asked_of[1]) == 8 and not asked_of[0] & asked_of[1]
        second.requests.clear()
        second.reply = lambda asked: reset(asked) if len(second.requests) > 20 else by_chance(asked)
        assert figures(ask(**both, out="moved")) == figures(clean)


def test_a_budget_stops_resumably_and_counts_over_the_whole_run(server, ask):
    with pytest.raises(IncompleteError, match="Raise --budget"):
        ask(methods="mpt", budget=3000, concurrency=4)
    usage = open_run("run").result.to_dict()["usage"]
    assert usage["calls"] == len(server.requests)
    assert 3000 <= usage["prompt_tokens"] + usage["completion_tokens"] < 3000 + 4 * 400
    assert cli("resume", "run").status == 3 and usage["calls"] == len(server.requests)
    assert cli("resume", "run", "--budget", 10**6).status == 0 and len(server.requests) == 8 * 13


def test_a_wrong_address_key_or_model_says_which_and_leaves_nothing(server, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        attempts = {"No server answers at the address": cli("audit", "--base-url", nowhere, "--out", "run")}
    attempts["Did you mean 'test-model'"] = cli(
        "audit", "--base-url", server.url, "--model", "test-modle", "--out", "run"
    )
    attempts["Check it (most end in /v1)"] = cli("audit", "--base-url", server.url + "/nope", "--out", "run")
    server.key = "another"
    attempts["needs an API key"] = cli("audit", "--base-url", server.url, "--out", "run")
    monkeypatch.setenv("MY_KEY", KEY)
    attempts["refused the API key"] = cli("audit", "--base-url", server.url, "--api-key-env", "MY_KEY", "--out", "run")
    for message, ran in attempts.items():
        assert ran.status == 2 and message in ran.err and KEY not in ran.err
    assert not server.requests and not Path("run").exists()


@pytest.mark.parametrize(
    ("status", "faults", "message"), [(503, 4, None), (200, 4, None), (503, 5, "not ready"), (200, 5, "not an OpenAI")]
)
def test_the_list_of_models_is_asked_for_five_times(status, faults, message):
    left = [web.Response(status=status, text="<html>Busy</html>") for _ in range(faults)]

    class Starting(FakeServer):
        async def _models(self, request):
            return left.pop() if left else await super()._models(request)

    with Starting() as server, pytest.raises(InputError, match=message) if message else nullcontext():
        assert asyncio.run(discover(server.url, None, "")).model == "test-model"
    assert not left


def test_a_call_is_tried_once_and_then_as_often_as_retries_says(server, ask):
    server.reply = lambda asked: error(500, "Boom")
    with pytest.raises(IncompleteError, match=f"{server.url} failed 3 times in a row: HTTP 500: Boom"):
        ask(retries=2, concurrency=1)
    assert max(Counter(asked.body["seed"] for asked in server.requests).values()) == 3


def test_no_key_appears_in_a_run_or_a_message(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.removesuffix("/v1"))
    server.key = KEY
    server.reply = lambda asked: error(400, f"Prompt too long for {KEY}") if asked.kind == "probe" else by_chance(asked)
    ran = cli("audit", *SMALL_FLAGS, "--out", "run")
    assert ran.status == 0 and "too long for [key]" in ran.words
    assert not any(KEY.encode() in file.read_bytes() for file in Path("run").iterdir())


def test_nothing_is_sent_anywhere_but_to_the_model_server(server, ask, monkeypatch):
    reached, connect = set(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: reached.add(address) or connect(self, address))
    ask(methods="mpt")
    assert reached == {("127.0.0.1", server.port)}
