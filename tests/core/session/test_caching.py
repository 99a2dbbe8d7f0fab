import json
from itertools import pairwise

import pytest

from ctxmode import Session
from ctxmode.bridge import Host
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    play,
    policy,
    result,
    session,
    text,
    user,
)


@pytest.mark.parametrize("mode", ["compress", "auto"])
def test_the_start_of_the_prompt_moves_only_at_a_compaction(mode):
    prompts = play(session(4000, mode=mode), filler(200), system="Be kind.")
    assert 2 < sum(prompt.report.compacted for prompt in prompts) < 25
    for before, after in pairwise(prompts):
        if not after.report.compacted:
            assert after.messages[: before.stable] == before.messages[: before.stable]
            assert after.report.fingerprint == before.report.fingerprint
            assert after.report.reused_tokens > 0


def test_the_fingerprint_follows_the_system_prompt_the_tools_and_the_policy():
    def fingerprint(question="Hello", budget=1000, **request):
        return session(budget).assemble(question, **request).report.fingerprint

    others = [fingerprint(system="x"), fingerprint(tools=[{"name": "t"}]), fingerprint(budget=999)]
    assert fingerprint() == fingerprint("Bye")
    assert len({fingerprint(), *others}) == 4


def thinking(id_):
    block = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
    return calling(id_) | {"content": [block]}


def signed(prompt):
    return json.dumps(prompt.messages).count("c2ln")


def test_signed_thinking_is_passed_back_until_something_before_it_changes():
    chat = session(3000)
    play(chat, [user("The zeppelin left."), assistant("Fine."), *filler(60)])
    chat.add(user("When did the zeppelin leave?"))
    loop = [m for id_ in "abc" for m in (thinking(id_), result(id_, "Not found."))]
    prompts = [*play(chat, loop, tools=[{"name": "t"}]), checked(chat, tools=[{"name": "t"}])]
    assert prompts[0].report.excerpts
    assert [signed(prompt) for prompt in prompts] == [0, 1, 2, 3]
    assert all(b.messages[: len(a.messages)] == a.messages for a, b in pairwise(prompts))
    assert signed(checked(chat, tools=[{"name": "t"}], system="Changed.")) == 0


def test_reported_usage_above_our_count_shrinks_later_prompts():
    chat = session(2000, mode="window")
    for message in filler(80):
        if message["role"] == "assistant":
            prompt = checked(chat)
            assert prompt.tokens * 1.5 <= 2000
            chat.record_usage(prompt, int(prompt.tokens * 1.5))
        chat.add(message)
    assert 600 < prompt.report.corrected < 900


def test_a_wild_usage_figure_does_not_stop_the_session():
    chat = session()
    chat.add(user("Hello"))
    chat.record_usage(checked(chat, system="word " * 600), 1_000_000)
    checked(chat, system="word " * 600)


def too_long(tokens, window):
    return RuntimeError(f"prompt is too long: {tokens} tokens > {window} maximum")


def test_a_smaller_window_is_learned_from_the_error_and_kept():
    events, sizes = [], []
    chat = Session(policy=policy(8000), on_event=events.append)
    chat.add(filler(50), user("Hello"))

    def send(prompt):
        sizes.append(prompt.tokens)
        if prompt.tokens > 1000:
            raise too_long(prompt.tokens, 1000)

    Host(chat).send(send)
    Host(chat).send(send)
    assert [size > 1000 for size in sizes] == [True, False, False]
    assert {"overflow", "compaction", "prompt"} <= {event.kind for event in events}


@pytest.mark.parametrize(("error", "calls"), [(too_long(9, 9000), 3), (OSError("down"), 1)])
def test_retries_are_bounded_and_only_for_overflows(error, calls):
    chat, tried = session(8000), []
    chat.add(filler(50), user("Hello"))

    def send(prompt):
        tried.append(prompt)
        raise error

    with pytest.raises(type(error)):
        Host(chat).send(send)
    assert len(tried) == calls


def test_old_results_fold_by_the_tools_own_fields_and_a_retried_failure_to_one_line():
    order = json.dumps({"id": "AB-20931", "status": "sent", "trace": "lorem " * 300})
    failure = "Error: timed out\n" + "  at frame\n" * 100
    chat = session(600, tool_fields={"lookup": ["id", "status"]})
    chat.add(user("Find it"), calling("a"), result("a", order))
    assert json.loads(checked(chat).messages[-1]["content"]) == {"id": "AB-20931", "status": "sent"}
    chat.add(calling("b", name="ship"), result("b", failure))
    chat.add(calling("c", name="ship"), result("c", "Shipped. " * 100))
    shown = text(checked(chat))
    assert "Error: timed out" in shown
    assert "at frame" not in shown
    assert [m["content"] for m in chat.messages()[2:5:2]] == [order, failure]


def test_a_callback_that_raises_does_not_fail_the_turn(caplog):
    assert Session(on_event=lambda event: 1 / 0).assemble("Hello").messages == [user("Hello")]
    assert "on_event raised" in caplog.text
