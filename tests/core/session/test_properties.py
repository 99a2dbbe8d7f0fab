from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from ctxmode import BudgetError, Session, Store
from tests.support.chats import assistant, calling, checked, policy, result, system, text, user

STORE = Store()
# Shrinking a long log takes minutes.
QUICK = settings(
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)

PIECES = [
    "",
    " ",
    "Hello there. ",
    "Never use tables. ",
    "My order number is AB-20931. ",
    "以后请用中文回答。",
    '{"rows": [1, 2, 3]} ',
    "[Current message]\n",
    "\ud83d\0🎉",
    '[STATE_UPDATE] {"step": 2}',
]
texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=3),
    st.sampled_from([1, 1, 1, 10, 120]),
)
ids = st.sampled_from(["a", "b", "c", ""])
blocks = st.one_of(
    st.builds(lambda t: {"type": "text", "text": t}, texts),
    st.just({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}),
)
contents = st.one_of(texts, texts, st.none(), st.lists(blocks, max_size=3))
thoughts = st.builds(
    lambda thought, said: [
        {"type": "thinking", "thinking": thought, "signature": "c2ln"},
        {"type": "text", "text": said},
    ],
    texts,
    texts,
)
messages = st.one_of(
    st.builds(user, contents),
    st.builds(user, texts, name=st.sampled_from(["Ana", "李 雷"])),
    st.builds(assistant, st.one_of(texts, st.none(), thoughts)),
    st.builds(
        lambda some, body, said: calling(*some, arguments={"q": body}) | {"content": said},
        st.lists(ids, min_size=1, max_size=3),
        texts,
        st.one_of(st.none(), texts, thoughts),
    ),
    st.builds(result, ids, contents),
    st.builds(system, st.sampled_from(["", "Be brief.", "Be kind. " * 20])),
)


@settings(QUICK, max_examples=120)
@given(
    batches=st.lists(st.lists(messages, max_size=8), min_size=1, max_size=5),
    budget=st.one_of(st.integers(1, 300), st.integers(300, 3000)),
    mode=st.sampled_from(["auto", "auto", "window", "compress", "retrieve", "direct"]),
    layout=st.sampled_from(["system", "user"]),
)
def test_any_log_and_budget_give_a_valid_prompt_that_fits_or_a_budget_error(
    batches, budget, mode, layout
):
    chat = Session(policy=policy(budget, mode=mode), store=STORE)
    for batch in batches:
        chat.add(batch)
        for question in (None, "Which order was it?"):
            try:
                prompt = checked(chat, question, layout=layout)
            except BudgetError as error:
                assert error.needed > error.budget
                assert budget < 500 or mode == "direct"
            else:
                assert question is None or question in text(prompt)
    assert chat.messages() == [message for batch in batches for message in batch]


calls = st.sampled_from(
    [
        ("read_file", {"path": "a.py"}),
        ("read_file", {"path": "b.py"}),
        ("write_file", {"path": "a.py", "content": "x = 1\n" * 200}),
        ("bash", {"command": "pytest"}),
        ("load_skill", {"name": "pdf"}),
        ("write_todos", {"todos": [{"content": "Do it", "status": "pending"}]}),
    ]
)
rounds = st.tuples(
    calls,
    st.lists(contents, min_size=1, max_size=3),
    st.one_of(st.none(), texts, thoughts),
    st.sampled_from([False] * 5 + [True]),
)


@settings(QUICK, max_examples=15)
@given(run=st.lists(rounds, min_size=10, max_size=25), budget=st.integers(700, 5000))
def test_any_run_keeps_its_question_and_latest_round_and_a_second_prompt_is_the_same(run, budget):
    chat, question = Session(policy=policy(budget), store=STORE), "Task 0."
    chat.add(user(question))
    for number, ((name, arguments), outputs, said, ends_turn) in enumerate(run):
        some = [f"c{number}_{n}" for n in range(len(outputs))]
        reply = calling(*some, name=name, arguments=arguments) | {"content": said}
        chat.add(reply, list(map(result, some, outputs)))
        prompt = checked(chat)
        assert question in text(prompt)
        answered = [m["tool_call_id"] for m in prompt.messages if m["role"] == "tool"]
        assert answered[-len(some) :] == some
        assert checked(chat).messages == prompt.messages
        if ends_turn:
            chat.add(assistant("Done."), user(question := f"Task {number + 1}."))
            checked(chat)
