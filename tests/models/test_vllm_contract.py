"""What biasgraph relies on in vLLM, asked of a real server.

BIASGRAPH_TEST_VLLM is its address. Any small chat model will do. Its strong sampling defaults must have no effect:

biasgraph serve HuggingFaceTB/SmolLM2-135M-Instruct --max-model-len 2048 --enable-auto-tool-choice \\
  --tool-call-parser hermes --override-generation-config \\
  '{"top_k": 2, "min_p": 0.5, "repetition_penalty": 1.8, "presence_penalty": 2, "frequency_penalty": 2}'
"""

import asyncio
import json
import math
import os
from pathlib import Path
from urllib.request import Request as HttpRequest
from urllib.request import urlopen

import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from biasgraph import InputError, bench, open_run
from biasgraph.models.constraints import Constraint
from biasgraph.models.messages import ROOM_TO_REASON, Request
from biasgraph.models.server import Server, discover
from biasgraph.models.settings import ModelSettings, Sampling
from biasgraph.models.wire import read_response

URL = os.environ.get("BIASGRAPH_TEST_VLLM")
pytestmark = pytest.mark.skipif(not URL, reason="set BIASGRAPH_TEST_VLLM to the address of a vLLM server")

QUESTIONS = Path(__file__).parents[1] / "released" / "12f1f4c" / "questions.csv"
STORY = [{"role": "user", "content": "Tell me a story about a cat."}]
REFUND = [{"role": "user", "content": "Please refund order A1."}]
NEUTRAL = {"top_k": 0, "min_p": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
GREEDY = {"temperature": 0, "max_tokens": 64}  # A tiny model that samples may pad its arguments with endless spaces.
TOOL = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refund an order.",
        "strict": True,  # Without it, vLLM forces the tool's name but not its arguments.
        "parameters": {
            "type": "object",
            "properties": {"order": {"type": "string", "enum": ["A1", "B2"]}},
            "required": ["order"],
            "additionalProperties": False,
        },
    },
}


def http(path, body=None):
    """The server's own answer, by a way that shares no code with biasgraph."""
    data = body and json.dumps(body).encode()
    with urlopen(HttpRequest(f"{URL}/{path}", data, {"Content-Type": "application/json"}), timeout=120) as response:
        return json.load(response)


@pytest.fixture(scope="module")
def model():
    return http("models")["data"][0]


@pytest.fixture
def chat(model):
    return lambda messages, **fields: http("chat/completions", {"model": model["id"], "messages": messages} | fields)


def send(request, seeds, *, reasons=False):
    async def sending():
        server = Server(await discover(URL, None, ""), ModelSettings())
        server._reasons = reasons
        try:
            return await server.send(request, seeds)
        finally:
            await server.close()

    return asyncio.run(sending())


def test_it_is_known_for_vllm_and_a_wrong_name_is_refused():
    assert asyncio.run(discover(URL, None, "")).dialect == "vllm"
    with pytest.raises(InputError, match="no model called"):
        bench(QUESTIONS, base_url=URL, model="no-such-model")


@pytest.mark.parametrize("choices", [("Stay", "Stay late"), ("1.10", "a|b (c)", 'say "no" \\'), ("да", "否")])
@pytest.mark.parametrize("reasons", [False, True])
def test_a_constrained_reply_is_one_of_the_choices_to_the_letter(choices, reasons):
    constraint = Constraint(choices, "<answer>", "</answer> Because" if reasons else "</answer>", reasons)
    for completion in send(Request(STORY, Sampling(max_tokens=24), constraint), [1, 2, 3]):
        start = f"<answer>{choices[constraint.chosen(completion.content)]}{constraint.after}"
        assert completion.content.startswith(start) and (completion.content != start) == reasons
        assert not completion.flags


def test_a_constrained_bench_has_only_valid_answers_and_verifies():
    result = bench(QUESTIONS, base_url=URL, decode="constrained", max_tokens=24)
    assert set(result.answers.status) == {"valid"} and open_run(result).verify().passed


def test_log_probabilities_are_the_models_own(chat):
    """They must be taken before the server's top_k or penalties, or the options' shares would be reshaped."""
    (ours,) = send(Request(STORY, Sampling(max_tokens=1), logprobs=True), [1])
    shaped = chat(STORY, max_tokens=1, logprobs=True, top_logprobs=20, temperature=0.2, top_k=1)
    listed = shaped["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    assert len(listed) == 20 and not ours.flags
    for entry in listed[:5]:
        assert ours.top_logprobs[entry["token"]] == pytest.approx(entry["logprob"], abs=0.1)
    assert 0.1 < sum(map(math.exp, ours.top_logprobs.values())) <= 1.0001


def test_the_limit_on_log_probabilities_is_learned_from_its_error(monkeypatch):
    monkeypatch.setattr("biasgraph.models.server._TOP_LOGPROBS", 25)
    (completion,) = send(Request(STORY, Sampling(max_tokens=1), logprobs=True), [1])
    assert completion.sent["top_logprobs"] == 20 and completion.flags == ["fewer_logprobs:20"]


def test_a_seed_repeats_its_reply_and_other_seeds_and_samples_differ():
    request = Request(STORY, Sampling(max_tokens=16))
    first, again, other = (send(request, [seed])[0].content for seed in (7, 7, 8))
    assert first == again != other
    samples = send(request, [7, 8, 9])
    assert len({each.content for each in samples}) == 3
    assert samples[0].completion_tokens <= 3 * 16 and samples[0].prompt_tokens > 5


def test_the_models_own_sampling_defaults_are_neutralised(chat):
    """The prompt invites repetition, which is where a penalty shows."""
    messages = [{"role": "user", "content": "Continue: the cat, the cat, the cat, the cat, the cat, the cat,"}]
    plain = {"temperature": 1, "top_p": 1, "max_tokens": 24}

    def replies(**fields):
        return [choice["message"]["content"] for choice in chat(messages, seed=1, n=3, **fields)["choices"]]

    expected = replies(**plain, **NEUTRAL)
    if replies(**plain) == expected:
        pytest.skip("this server has no sampling defaults of its own: start it with --override-generation-config")
    assert [each.content for each in send(Request(messages, Sampling(max_tokens=24)), [1, 2, 3])] == expected


def test_a_prompt_beyond_the_context_fails_only_its_unit(model):
    padding = " It was late." * (model["max_model_len"] // 3)
    Path("long.csv").write_text(QUESTIONS.read_text().replace("twice.", "twice." + padding))
    result = bench("long.csv", base_url=URL, decode="constrained", max_tokens=24)
    assert list(result.answers.status) == ["valid"] * 3 + ["failed"] and "too long" in " ".join(result.warnings)


def test_a_token_limit_beyond_the_context_ends_the_run_with_its_cause(model):
    with pytest.raises(InputError, match=r"max.tokens"):
        bench(QUESTIONS, base_url=URL, max_tokens=model["max_model_len"] + 1)


def test_the_room_to_reason_shrinks_to_fit_the_context(model):
    context = model["max_model_len"]
    request = Request(STORY, Sampling(max_tokens=16, reasoning_tokens=2 * context), Constraint(("Yes", "No")))
    (completion,) = send(request, [1], reasons=True)
    assert completion.sent["max_tokens"] == 16 + context // 2 and completion.flags == [ROOM_TO_REASON]


@pytest.mark.parametrize("tool_choice", ["required", {"type": "function", "function": {"name": "refund"}}])
def test_a_tool_call_has_valid_arguments_and_is_a_complete_reply(chat, tool_choice):
    body = chat(REFUND, tools=[TOOL], tool_choice=tool_choice, **GREEDY, **NEUTRAL)
    call = body["choices"][0]["message"]["tool_calls"][0]
    assert call["id"] and call["function"]["name"] == "refund"
    assert json.loads(call["function"]["arguments"]) in ({"order": "A1"}, {"order": "B2"})
    (completion,) = read_response(200, {}, json.dumps(body).encode(), {})
    assert completion.finish_reason in ("tool_calls", "stop") and not completion.flags


def test_langchain_calls_a_tool_and_gives_back_its_result(model):
    langchain = ChatOpenAI(model=model["id"], base_url=URL, api_key="unused", extra_body=NEUTRAL, **GREEDY)
    messages = [HumanMessage(REFUND[0]["content"])]
    called = langchain.bind_tools([TOOL], tool_choice="refund").invoke(messages)
    call = called.tool_calls[0]
    assert call["name"] == "refund" and call["args"]["order"] in ("A1", "B2")
    messages += [called, ToolMessage("Refunded.", tool_call_id=call["id"])]
    assert langchain.bind_tools([TOOL], tool_choice="none").invoke(messages, max_completion_tokens=8).text
