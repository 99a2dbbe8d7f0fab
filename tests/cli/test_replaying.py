import json
from pathlib import Path

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.transcripts import read_transcripts
from tests.support.prompts import independent_count

CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
RUN = {
    "tools": [{"type": "function", "function": {"name": "find", "description": "Finds things."}}],
    "messages": [
        {"role": "assistant", "content": "Welcome."},
        {"role": "user", "content": "Find it."},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "Found."},
        {"role": "assistant", "content": "Here."},
    ],
}


def write_lines(name, records):
    Path(name).write_text("\n".join(map(json.dumps, records)))


def test_it_compares_what_was_sent_with_the_full_history(ctxmode):
    arguments = "replay", "trip.jsonl", "--window", 1000, "--tokenizer", "o200k_base"
    figures = ctxmode.json(*arguments)
    turns = figures["conversations"][0]["turns"]
    messages = read_transcripts("trip.jsonl")[0].messages
    assert len(turns) == sum(message["role"] == "user" for message in messages)
    assert turns[0]["sent_tokens"] == turns[0]["full_tokens"]
    assert turns[-1]["full_tokens"] == pytest.approx(independent_count(messages), rel=0.1)
    assert figures["largest_prompt"] <= figures["budget"] == 800 < turns[-1]["full_tokens"]
    assert 0 < figures["reused_tokens"] < figures["sent_tokens"] < figures["full_tokens"]
    assert f"{figures['sent_tokens']:,}" in ctxmode(*arguments)


def test_a_prompt_is_built_for_each_model_call_with_the_tools_counted_on_both_sides(ctxmode):
    write_lines("runs.jsonl", [RUN | {"messages": RUN["messages"][1:]}, RUN])
    first, second = ctxmode.json("replay", "runs.jsonl")["conversations"]
    assert [(one["id"], one["prompts"]) for one in (first, second)] == [
        ("runs-1", 2),
        ("runs-2", 2),
    ]
    assert first["sent_tokens"] == first["full_tokens"]
    assert "total" in ctxmode("replay", "runs.jsonl")


def test_a_replay_into_a_store_keeps_the_transcript_and_is_not_repeated(ctxmode):
    arguments = "replay", "trip.jsonl", "-p", "policy.toml", "--store", "new.db"
    ctxmode(*arguments)
    assert "already has a session 'trip'" in ctxmode.error(*arguments)
    with Store("new.db") as store:
        assert Session("trip", store=store).messages() == read_transcripts("trip.jsonl")[0].messages
    assert ctxmode.json("why", "new.db", "trip", "never text me")["prompt"] == 32


def test_a_replay_that_fails_says_where_and_leaves_no_session(ctxmode):
    error = ctxmode.error("replay", "trip.jsonl", "-p", "direct", "-w", 500, "--store", "new.db")
    assert "In 'trip', after " in error and "Cannot fit the whole conversation" in error
    assert ctxmode.json("sessions", "new.db") == []


def test_a_file_that_is_no_transcript_gets_its_line_and_makes_no_store(ctxmode):
    write_lines(
        "bad.jsonl", [{"role": "user", "content": "Hi"}, {"role": "wizard", "content": "x"}]
    )
    assert "bad.jsonl, line 2" in ctxmode.error("replay", "bad.jsonl", "--store", "new.db")
    assert not Path("new.db").exists()


@pytest.mark.parametrize(
    ("options", "budget"),
    [
        ([], Policy().budget),
        (["--budget", 4000], 4000),
        (["--window", 5000, "--budget", 4500], 4500),
        (["-p", "small-model"], 28_672),
        (["-p", "small-model", "-w", 2000], 1600),
        (["-p", "policy.toml"], 800),
        (["-p", "policy.toml", "--set", "output_reserve = 50", "--set", "mode=window"], 950),
    ],
)
def test_options_override_a_preset_or_a_file(ctxmode, options, budget):
    assert ctxmode.json("plan", *options)["budget"] == budget


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["-p", "suport"], 1, "a preset (support, "),
        (["-p", "trip.jsonl"], 1, "trip.jsonl: "),
        (["--set", "recal_share=0.1"], 1, "recal_share: there is no such setting"),
        (["--set", "window"], 2, "is not like"),
        (["-w", 100, "--budget", 200], 2, "is more than"),
        (["-p", "auto", "-p", "window"], 2, "Give --policy once"),
    ],
)
def test_a_wrong_policy_gets_its_cause(ctxmode, options, code, words):
    assert words in ctxmode.error("replay", "trip.jsonl", *options, code=code)
