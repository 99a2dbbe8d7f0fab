import pytest

from tests.support.chats import assistant, checked, filler, play, session, system, text, user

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
    assert chat.search("zeppelin") == chat.facts() == []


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
