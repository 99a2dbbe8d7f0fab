import random

import pytest

from ctxmode.bridge import ENDS_TURN, Host
from tests.support.chats import (
    assistant,
    calling,
    checked,
    filler,
    play,
    result,
    session,
    system,
    text,
    user,
)

ABANDONED = [
    user("Always rhyme. The zeppelin is moored at Lakehurst."),
    assistant("Zeppelin noted."),
]


@pytest.mark.parametrize("turn", [0, 3, 38])
def test_nothing_from_an_abandoned_branch_reaches_the_prompt(turn):
    chat, rest = session(), filler(40)
    play(chat, [*rest[: 2 * turn], *ABANDONED, *rest[2 * turn :]])
    assert "Lakehurst" in text(checked(chat, "Where is the zeppelin?"))
    edited = [*rest[: 2 * turn], user("Good morning."), assistant("Morning."), *rest[2 * turn :]]
    chat.reconcile(edited)
    shown = text(checked(chat, "Where is the zeppelin?"))
    assert "Lakehurst" not in shown
    assert "rhyme" not in shown
    assert chat.messages() == edited
    assert chat.branches() == [[*ABANDONED, *rest[2 * turn :]]]
    assert chat.search("zeppelin") == []
    assert not [fact for fact in chat.facts() if fact.quote in ABANDONED[0]["content"]]


def test_taking_back_a_change_brings_back_the_old_value():
    chat = session()
    start = [user("The deadline is 3 March."), assistant("Fine.")]
    chat.reconcile([*start, user("The deadline has moved to 9 April.")])
    chat.reconcile([*start, user("Hello")])
    assert [fact.value for fact in chat.facts()] == ["3 March"]


def test_regenerating_sets_the_old_reply_aside():
    chat = session()
    chat.add(filler(3))
    chat.reconcile(filler(3)[:-1])
    assert checked(chat).messages == filler(3)[:-1]
    assert chat.branches() == [filler(3)[-1:]]


def test_ids_prove_nothing():
    chat = session()
    chat.reconcile([user("Hello", id="1"), assistant("Hi", id="2")])
    chat.reconcile([user("Hello", id="3"), assistant("Hi", id="4")])
    assert chat.branches() == []
    chat.reconcile([user("Hello", id="1"), assistant("Changed", id="2")])
    assert chat.messages()[1]["content"] == "Changed"


def test_a_list_that_has_lost_its_oldest_messages_is_no_edit():
    chat, messages = session(), filler(12)
    for end in range(1, 25):
        chat.reconcile(messages[max(0, end - 5) : end])
    assert (chat.messages(), chat.branches()) == (messages, [])


def test_a_fresh_list_can_go_on_from_the_log():
    chat = session()
    chat.add(filler(2))
    for _ in range(2):
        chat.reconcile([user("Yes")], resume=True)
        chat.reconcile([user("Yes")], resume=True)
        chat.reconcile([user("Yes"), assistant("Good")], resume=True)
    assert chat.messages() == [*filler(2), *[user("Yes"), assistant("Good")] * 2]
    chat.reconcile([user("No"), assistant("Good")], resume=True)
    assert chat.messages()[4:] == [user("Yes"), assistant("Good"), user("No"), assistant("Good")]


def test_a_changed_system_message_is_logged_once_and_is_no_edit():
    chat = session()
    chat.reconcile([system("One"), *filler(1)])
    chat.reconcile([system("Two"), *filler(2)])
    chat.reconcile([system("Two"), *filler(3)])
    assert chat.messages() == [system("One"), *filler(1), system("Two"), *filler(3)[2:]]
    assert checked(chat, "Hello").messages[0] == system("Two")


def test_a_lone_question_with_the_first_ones_id_is_an_edit_and_with_another_a_new_turn():
    chat = session()
    chat.reconcile([user("Hi", id="1"), assistant("Hello")])
    chat.reconcile([user("Hi", id="2")], resume=True)
    assert len(chat.messages()) == 3
    chat.reconcile([user("Edited", id="2")], resume=True)
    assert [message["content"] for message in chat.messages()] == ["Hi", "Hello", "Edited"]


def contents(chat):
    return [message["content"] for message in chat.messages()]


def turn(number, tools=False):
    rounds = [calling(f"c{number}", arguments={"n": number}), result(f"c{number}", f"R{number}")]
    return [user(f"Q{number}"), *(rounds if tools else []), assistant(f"A{number}")]


@pytest.mark.parametrize("resume", [True, False])
@pytest.mark.parametrize("rounds", [True, False])
@pytest.mark.parametrize("resent", [1, 2, 4, 100])
def test_a_client_may_resend_only_the_tail_and_leave_out_tool_rounds(resent, rounds, resume):
    chat, shown, whole = session(), [], []
    for number in range(12):
        new = turn(number, tools=number % 3 != 1)
        for end in range(1, len(new) + 1):
            chat.reconcile([*shown[-resent:], *new[:end]], resume=resume)
        shown += new if rounds else [new[0], new[-1]]
        whole += new
    assert (chat.messages(), chat.branches()) == (whole, [])


def test_an_edit_by_a_client_without_tool_rounds_keeps_the_rounds_before_it():
    chat = session()
    chat.add(turn(0, True), turn(1, True), turn(2, True))
    chat.reconcile([*turn(0), user("Edited")])
    assert chat.messages() == [*turn(0, True), user("Edited")]


def test_an_edit_by_a_client_that_resends_the_tail_keeps_the_start():
    chat = session()
    chat.add(*map(turn, range(4)))
    chat.reconcile([*turn(2), user("Edited")])
    assert contents(chat) == ["Q0", "A0", "Q1", "A1", "Q2", "A2", "Edited"]


def test_a_turn_that_was_deleted_from_the_middle_is_set_aside():
    chat = session()
    chat.add(*map(turn, range(3)))
    chat.reconcile([*turn(0), *turn(2), user("Q3")])
    assert contents(chat) == ["Q0", "A0", "Q2", "A2", "Q3"]


@pytest.mark.parametrize("resent", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_overlapping_requests_each_keep_their_own_answer(seed, resent):
    past = turn(0)
    chat, steps = session(), [number for number in (1, 2, 3) for _ in range(2)]
    random.Random(seed).shuffle(steps)
    steps = [1, 2, 3, *steps]
    chat.add(past)
    ends = {number: iter((1, 3, 4)) for number in steps}
    for number in steps:
        so_far = turn(number, True)[: next(ends[number])]
        chat.reconcile([*(past if resent else []), *so_far], resume=True)
        assert chat.messages()[-len(so_far) :] == so_far
    logged = chat.messages()[len(past) :]
    turns = sorted((logged[n : n + 4] for n in (0, 4, 8)), key=lambda one: one[0]["content"])
    assert (turns, len(logged)) == ([turn(number, True) for number in (1, 2, 3)], 12)
    assert resent or chat.branches() == []


def test_a_question_that_another_tab_displaced_comes_back_with_its_answer():
    chat, past = session(), turn(0)
    chat.reconcile([*past, user("Q1")])
    chat.reconcile([*past, user("Q2")])
    chat.reconcile([*past, *turn(2)])
    chat.reconcile([*past, *turn(1)])
    chat.reconcile([*past, *turn(1), user("Q3")])
    assert contents(chat) == ["Q0", "A0", "Q2", "A2", "Q1", "A1", "Q3"]


def test_a_fork_from_before_overlapping_turns_leaves_them_behind():
    host = Host(chat := session())
    chat.add(turn(0), turn(1))
    host.ask(user("Q2"))
    host.ask(user("Q3"))
    host.answer([user("Q2")], [assistant("A2")])
    host.answer([user("Q3")], [assistant("A3")])
    assert contents(chat)[4:] == ["Q2", "A2", "Q3", "A3"]
    chat.reconcile([*turn(0), user("Edited")])
    assert contents(chat) == ["Q0", "A0", "Edited"]


def test_a_prompt_is_for_its_own_question_whatever_was_asked_meanwhile():
    chat = session()
    first = Host(chat, [user("Q1")])
    first.ask(user("Q1"))
    Host(chat).ask(user("Q2"))
    assert first.assemble().messages[-1]["content"] == "Q1"


@pytest.mark.parametrize("rounds", [0, 1, 2])
def test_a_question_that_is_asked_again_before_its_answer_is_stored_once(rounds):
    chat, begun = session(), turn(1, True)[: 1 + rounds]
    chat.reconcile([*turn(0), *begun])
    for given in (
        [user("Q1")],
        [user("Q1"), user("Q1")],
        [user("Q1"), assistant("A1"), user("Q2")],
    ):
        chat.reconcile([*turn(0), *begun, *given])
        assert contents(chat).count("Q1") == 1
    assert chat.messages() == [*turn(0), *begun, assistant("A1"), user("Q2")]
    assert chat.branches() == []


def test_a_question_that_a_tool_answered_may_be_asked_again():
    chat, rolled = session(), [user("Roll"), calling("a"), result("a", "4") | {ENDS_TURN: True}]
    chat.add(rolled)
    Host(chat).ask(user("Roll"))
    assert chat.messages() == [*rolled, user("Roll")]


def test_an_answer_does_not_bring_back_a_cleared_conversation():
    chat = session()
    Host(chat).ask(user("Q1"))
    chat.clear()
    Host(chat).answer([user("Q1")], [assistant("A1")])
    assert chat.store.sessions() == []


@pytest.mark.parametrize(
    ("held", "new"),
    [((0, 0), 8), ((0, 4), 4), ((0, 8), 0), ((4, 8), 4), ((4, 12), 4), ((0, 12), 0)],
)
def test_an_import_adds_only_what_the_log_lacks(held, new):
    chat, whole = session(), filler(6)
    chat.add(whole[slice(*held)])
    assert [Host(chat).merge(whole[:8]) for _ in range(2)] == [new, 0]
    assert (chat.messages(), chat.branches()) == (whole[: max(held[1], 8)], [])


@pytest.mark.parametrize("words", [3, 10**9])
@pytest.mark.parametrize("seed", range(6))
def test_the_log_ends_as_the_list_does_after_any_edit(seed, words):
    chat, rng, turns = session(), random.Random(seed), []
    for _ in range(40):
        new = [user(f"Q{rng.randrange(words)}"), assistant(f"A{rng.randrange(words)}")]
        at, length = rng.randint(0, len(turns)), rng.choice([0, 0, 0, 1, 1, 4])
        turns[at : at + length] = [new] * rng.choice([1, 1, 1, at == 0])
        given = [message for one in turns for message in one]
        chat.reconcile(given)
        branches = len(chat.branches())
        chat.reconcile(given)
        assert chat.messages()[-len(given) :] == given
        assert words == 3 or chat.messages() == given
        assert len(chat.branches()) == branches
