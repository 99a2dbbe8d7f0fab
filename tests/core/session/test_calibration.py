"""Learning from usage figures: a window that cuts silently, and what only looks like one."""

import pytest

from ctxmode import Session
from ctxmode.usage import prompt_tokens
from tests.support.chats import assistant, policy, session, user

TEXT = "The old town has a market, a museum and a long walk by the water. "


def talk(chat, report, turns=35):
    """The size of each prompt, and whether its figure was taken for a cut."""
    seen = []
    for number in range(turns):
        chat.add(user(f"Stop {number}. " + TEXT * 5))
        prompt = chat.assemble()
        seen.append((prompt.tokens, chat.record_usage(prompt, report(prompt.tokens))))
        chat.add(assistant(TEXT * 5))
    return seen


def limit(chat):
    return chat.assemble("So?").report.limit


@pytest.mark.parametrize(("kept", "inflation"), [(4096, 0.8), (4096, 1.4), (2050, 1)])
def test_a_figure_that_stops_growing_is_the_window(kept, inflation):
    def report(tokens):
        return int(tokens * inflation) if tokens * inflation <= 4096 else kept

    events = []
    seen = talk(Session(policy=policy(16_000, mode="window"), on_event=events.append), report, 60)
    (cut,) = [number for number, (_, was_cut) in enumerate(seen) if was_cut]
    later = [tokens * inflation for tokens, _ in seen[cut + 2 :]]
    assert sum(tokens > 4096 for tokens in later) <= 1
    assert max(later) > 2000
    assert [event.kind for event in events].count("overflow") == 1


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_thriftier_tokenizer_is_no_window(share):
    chat = session(8000, mode="window")
    talk(chat, lambda tokens: int(tokens * share))
    assert limit(chat) == 8000


def test_a_rate_that_drifts_with_the_subject_is_no_window():
    chat = session(16_000, mode="window")
    seen = talk(chat, lambda tokens: min(tokens, 1500) + max(tokens - 1500, 0) // 2)
    assert not any(cut for _, cut in seen)


def test_a_low_figure_for_a_prompt_that_fits_withdraws_the_window():
    chat = session(8000, mode="window")
    chat.add([user(TEXT * 5), assistant(TEXT * 5)] * 30)
    seen = talk(chat, lambda tokens: tokens // 2, 12)
    assert [cut for _, cut in seen] == [True] + [False] * 11
    assert limit(chat) == 8000


def test_a_figure_without_the_cached_tokens_is_no_window():
    chat, sizes = session(8000, mode="window"), [0]
    chat.add([user(TEXT * 5), assistant(TEXT * 5)] * 15)

    def uncached(tokens):
        sizes.append(tokens)
        return abs(tokens - sizes[-2])

    assert not any(cut for _, cut in talk(chat, uncached, 15))


def test_media_and_reasoning_that_cost_less_than_we_allow_are_no_window():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    chat = session(16_000)
    chat.add(user([{"type": "text", "text": TEXT * 30}, image, image, image]))
    chat.add(assistant("A town.", reasoning_content=TEXT * 100))
    assert not chat.record_usage(chat.assemble("Which?"), 800)


def test_a_window_that_was_only_inferred_does_not_stop_the_session():
    chat = session(8000)
    assert not chat.record_usage(chat.assemble("Hi"), 3)
    chat.add(user("Hello"))
    assert chat.record_usage(chat.assemble(system=TEXT * 200), 500)
    assert chat.assemble(system=TEXT * 200).tokens > 3000


def test_a_figure_that_no_tokenizer_explains_teaches_nothing():
    chat = session(196_000)
    chat.add(user(TEXT * 30))
    chat.record_usage(chat.assemble(), 90_000)
    assert limit(chat) == 196_000


def test_an_allowance_for_a_long_file_ends_with_it():
    chat = session(196_000)
    chat.add(user(TEXT * 30), assistant("Yes."))
    pdf = user([{"type": "file", "file": {"file_id": "file-1"}}])
    chat.record_usage(chat.assemble(pdf), 90_000)
    assert limit(chat) < 110_000
    chat.record_usage(prompt := chat.assemble("So?"), prompt.tokens - 5)
    assert limit(chat) == 196_000


def test_an_overflow_does_not_bring_a_deleted_session_back():
    chat = session()
    chat.add(user("Hello"))
    prompt = chat.assemble()
    chat.store.forget(session=chat.id)
    assert chat.record_overflow(prompt, RuntimeError("prompt is too long"))
    assert chat.store.sessions() == []


@pytest.mark.parametrize(
    ("reply", "tokens"),
    [
        ({"usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5}}}, 9),
        ({"usage": {"input_tokens": 0, "cache_creation_input_tokens": 9}}, 9),
        ({"usage": {"inputTokens": 1, "cacheReadInputTokens": 5, "cacheWriteInputTokens": 3}}, 9),
        ({"usageMetadata": {"promptTokenCount": 9, "toolUsePromptTokenCount": 500}}, 9),
        ({"prompt_eval_count": 9, "prompt_eval_cached_count": 5}, 9),
        ({"type": "response.completed", "response": {"usage": {"input_tokens": 9}}}, 9),
        ({"usage": {"input_tokens": 9, "server_tool_use": {"web_search_requests": 0}}}, 9),
        ({"usage": {"input_tokens": 9, "server_tool_use": {"web_search_requests": 2}}}, None),
        ({"usage": {"input_tokens": 9, "iterations": [{}, {}]}}, None),
        ({"usage": {"input_tokens": 9}, "output": [{"type": "file_search_call"}]}, None),
        ({"usage": {"prompt_tokens": "9"}}, None),
        ("Hello", None),
    ],
)
def test_each_providers_figure_is_read(reply, tokens):
    assert prompt_tokens(reply) == tokens
