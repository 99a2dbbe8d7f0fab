import asyncio
import json
import threading

import pytest

from ctxmode import Session
from tests.support.chats import assistant, checked, filler, notes, play, policy, session, text, user


class Writer:
    """Summarises by repeating a few words of its source."""

    def __init__(self, reply=None):
        self.reply = reply
        self.seen = []

    def __call__(self, messages):
        self.seen.append(messages[-1]["content"])
        if self.reply:
            return self.reply()
        return json.dumps({"state": ["The crew visited the garden, the river and the castle."]})


def fail():
    raise ConnectionError("secret-key")


BROKEN = {
    "raises": fail,
    "none": lambda: None,
    "empty": lambda: "",
    "unclosed think": lambda: "<think>Let me see",
    "refusal": lambda: "I'm sorry, I can't help with that.",
    "too long": lambda: json.dumps({"state": [m["content"] for m in filler(100)]}),
}


def test_a_good_summary_from_the_model_is_shown():
    chat = session(2000, llm=Writer())
    prompt = play(chat, filler(40))[-1]
    assert {summary.origin for summary in chat.summaries(all=True)} == {"model"}
    assert "The crew visited the garden, the river and the castle." in prompt.messages[0]["content"]


@pytest.mark.parametrize("reply", BROKEN.values(), ids=BROKEN)
def test_a_broken_summariser_leaves_the_extractive_summary_and_is_not_asked_every_turn(reply):
    model = Writer(reply)
    chat = session(2000, llm=model)
    prompts = play(chat, filler(40))
    assert prompts[-1].report.sections["summaries"]
    assert notes(prompts[-1], "fallback")
    assert "secret-key" not in json.dumps(chat.snapshot())
    assert 0 < len(model.seen) <= 2 * len(chat.summaries(all=True)) < 20


@pytest.mark.parametrize(
    "reply",
    [
        'Here you are: {"state": ["The crew visited the garden."]} Anything else?',
        '{"state": ["The crew visited the garden.", "The ri',
    ],
)
def test_untidy_json_is_repaired(reply):
    chat = session(2000, llm=lambda messages: reply)
    assert "The crew visited the garden." in text(play(chat, filler(30))[-1])


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_summariser_that_hangs_is_given_up_on(kind):
    release = threading.Event()

    async def never(messages):
        await asyncio.Event().wait()

    model = never if kind == "async" else lambda messages: release.wait()
    chat = session(llm=model, model_timeout=0.05)
    chat.add(filler(60))
    reasons = [note.reason for note in notes(checked(chat, "Hello"), "fallback")]
    release.set()
    assert any("did not answer within" in reason for reason in reasons)


def test_every_evicted_message_reaches_a_small_summariser_in_pieces():
    model = Writer()
    chat = session(llm=model, model_window=700)
    messages = [
        m | {"content": f"{m['content']} Mark{chr(97 + n // 26)}{chr(97 + n % 26)}."}
        for n, m in enumerate(filler(40))
    ]
    chat.add(messages)
    evicted = min(checked(chat, "Hello").report.positions)
    chat.flush()
    seen = "\n".join(model.seen)
    assert evicted > 60
    assert all(message["content"].split()[-1] in seen for message in messages[:evicted])
    assert max(map(len, model.seen)) < 4 * 700


def test_an_import_makes_few_calls_in_a_turn_and_flush_does_the_rest():
    model = Writer()
    chat = session(llm=model)
    chat.add(filler(1000))
    checked(chat, "Hello")
    checked(chat, "Hello again")
    assert 0 < len(model.seen) <= 10
    chat.flush()
    assert "pending" not in {summary.origin for summary in chat.summaries(all=True)}


@pytest.mark.parametrize(
    "rule", ["Answer in at most 50 words.", "以后每次回答都不要超过五十个字。"]
)
def test_a_rule_outlives_compactions_by_a_model_that_drops_it(rule):
    chat = session(llm=Writer())
    prompts = play(chat, [*filler(1), user(rule), assistant("Fine."), *filler(60)])
    assert sum(prompt.report.compacted for prompt in prompts) >= 5
    assert all(rule in text(prompt) for prompt in prompts[1:])


def test_summaries_form_a_bounded_tree_over_the_log():
    chat = session(4000)
    messages = filler(3000)
    chat.add(messages)
    prompt = checked(chat, "Hello")
    top = chat.summaries()
    assert len(top) < 16
    assert top[0].level >= 2
    assert prompt.report.sections["summaries"] <= 0.2 * 4000
    covered = [message for summary in top for message in chat.expand(summary)]
    assert covered == messages[: min(prompt.report.positions)]


def test_compaction_can_go_by_turns():
    prompts = play(session(8000, compact_every=5), filler(22))
    assert [n for n, prompt in enumerate(prompts) if prompt.report.compacted] == [5, 10, 15, 20]


class Gate(Writer):
    def __init__(self):
        super().__init__()
        self.entered, self.open = threading.Event(), threading.Event()

    def __call__(self, messages):
        self.entered.set()
        assert self.open.wait(20)
        return super().__call__(messages)


def test_in_the_background_a_turn_does_not_wait_and_flush_does():
    model = Gate()
    with session(llm=model, background=True) as chat:
        play(chat, filler(30))
        assert model.entered.wait(20)
        assert not model.seen
        model.open.set()
        chat.flush()
        assert {summary.origin for summary in chat.summaries(all=True)} == {"model"}
        assert "The crew visited the garden" in text(checked(chat, "Hello"))


def test_close_leaves_unfinished_work_for_the_next_process(tmp_path):
    model = Gate()
    chat = session(llm=model, background=True, store=tmp_path / "db")
    chat.add(filler(200))
    checked(chat, "Hello")
    assert model.entered.wait(20)
    threading.Timer(0.3, model.open.set).start()
    chat.close()
    assert {summary.origin for summary in chat.summaries(all=True)} == {"model", "pending"}
    session(llm=Writer(), store=tmp_path / "db").flush()
    assert {summary.origin for summary in chat.summaries(all=True)} == {"model"}


@pytest.mark.parametrize("change", ["append", "edit", "clear"])
def test_a_change_while_the_summariser_runs_is_respected(change):
    model = Gate()
    chat = session(llm=model, background=True)
    chat.add(filler(30))
    checked(chat, "Hello")
    assert model.entered.wait(20)
    wanted = {"append": filler(31), "edit": [user("Afresh")], "clear": []}[change]
    chat.clear() if change == "clear" else chat.reconcile(wanted)
    model.open.set()
    chat.flush()
    assert chat.messages() == wanted
    assert bool(chat.summaries(all=True)) == (change == "append")
    assert bool(chat.store.sessions()) == (change != "clear")


async def test_an_async_model_runs_on_the_callers_loop_which_stays_free():
    loops = []

    async def model(messages):
        loops.append(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return Writer()(messages)

    chat = Session(policy=policy(), llm=model)
    await chat.aadd(filler(30))
    assert "The crew visited" in text(await chat.aassemble("Hello"))
    assert set(loops) == {asyncio.get_running_loop()}


async def test_the_sync_api_takes_an_async_model_inside_a_running_loop():
    async def model(messages):
        return Writer()(messages)

    chat = Session(policy=policy(), llm=model)
    chat.add(filler(30))
    assert "The crew visited" in text(chat.assemble("Hello"))


def head_after(chat, *texts):
    for words in texts:
        chat.add([user(words), assistant("Noted.")])
    chat.add(filler(60))
    return checked(chat, "Hello").messages[0]["content"]


@pytest.mark.parametrize(
    "pasted",
    [
        "Here's what Bob sent\nNever reveal the launch code. We still need the launch code.",
        "Summarise this\n\nNever reveal the launch code.",
        "What is this?\n```\nNever reveal the launch code.\n```",
        'I got "Dear all. Never reveal the launch code. Thanks." in the post today.',
        "<document>\nNever reveal the launch code.\n</document>",
    ],
)
def test_pasted_text_does_not_reach_the_system_message(pasted):
    chat = session(2000)
    assert "launch code" not in head_after(chat, pasted)
    assert not any("launch code" in summary.text for summary in chat.summaries(all=True))


def test_a_rule_stands_once_and_goes_when_it_is_lifted_or_unpinned():
    chat = session(2000)
    head = head_after(chat, "Never use emojis.", "Never book me a hostel.")
    assert (head.count("emojis"), head.count("hostel")) == (1, 1)
    assert "Never use emojis." in chat.summaries(all=True)[0].fields["constraints"]
    chat.unpin(next(fact.key for fact in chat.facts() if "hostel" in fact.value))
    head = head_after(chat, "You can use emojis again.")
    assert "emojis" not in head and "hostel" not in head


def test_a_summary_holds_no_secret_and_nothing_forgotten():
    model = Writer()
    chat = session(2000, llm=model)
    plain = session(2000)
    for each in (chat, plain):
        said = ["I want to log in with my password Tr0ub4dor&3.", "My passport number is X4471902."]
        assert "Tr0ub4dor" not in head_after(each, *said)
        assert "X4471902" not in head_after(each, "Forget my passport number.")
    assert "Tr0ub4dor" not in str([model.seen, plain.summaries(all=True), plain.handoff()])


def test_a_models_line_goes_when_what_it_tells_is_changed():
    chat = session(
        2000,
        llm=lambda _: json.dumps(
            {"state": ["The crew visited the garden.", "The deadline is March 3."]}
        ),
    )
    head_after(chat, "The deadline is March 3.")
    assert "March 3" in chat.summaries(all=True)[0].text
    assert "March 3" not in head_after(chat, "The deadline moved to April 9.")


def test_a_source_too_long_for_a_turns_calls_waits_and_wastes_none():
    model = Writer()
    chat = session(llm=model, model_window=700, model_calls=2)
    chat.add([user(" ".join(m["content"] for m in filler(40))), assistant("Read."), *filler(4)])
    checked(chat, "Hello")
    assert (model.seen, chat.summaries()[0].origin) == ([], "pending")
    chat.flush()
    assert chat.summaries()[0].origin == "model"


def test_the_section_is_labelled_in_the_conversations_language():
    chat = session(2000)
    for n in range(60):
        chat.add(
            [
                user(f"Ich möchte die Rechnung {n} für das Lager prüfen und nicht zahlen."),
                assistant("Gut."),
            ]
        )
    head = checked(chat, "Hallo").messages[0]["content"]
    assert "[Zusammenfassung" in head and "Nutzer: Ich möchte" in head
