"""Who reads a memory, and whom a message teaches."""

from dataclasses import replace

import pytest

from ctxmode import InputError, Session, Store
from tests.store.talk import assistant, say, session_in, shown, text_of, turns, user

PHONE = "My phone number is 555-0142."
RULE = "From now on, never suggest Quixbury."


def of(store, name, who="ana", **options):
    return session_in(store, name, user=who, **options)


def reaches(session, word, question):
    """By any way that text has into a prompt or a tool's result."""
    found = [shown(session, question), session.search(question), session.facts(history=True)]
    found += [session.mentions(word), session.why(word).findings]
    return word in repr(found).replace(question, "")


def test_a_run_without_a_user_gets_that_one_conversation(store):
    say(of(store, "other"), f"{RULE} {PHONE}").pin("seat", "14C")
    say(of(store, "chat"), "I am planning a walk by the canal.")
    nobody = session_in(store, "chat")
    assert "canal" in shown(nobody)
    for word in ("Quixbury", "555-0142", "14C"):
        assert not reaches(nobody, word, "What is my phone number, my seat, and my rule?")
        assert word in repr(store.session("chat").facts()) + repr(
            store.session("chat").search(word)
        )
    assert nobody.forget(text="555-0142") == 0
    assert PHONE in of(store, "other").messages()[0]["content"]


def test_a_run_without_a_user_teaches_nobody(store):
    say(of(store, "chat"), "Hello.")
    say(session_in(store, "chat"), RULE).pin("seat", "14C")
    assert "14C" in shown(of(store, "chat"))
    assert not reaches(of(store, "new"), "Quixbury", "What should you never suggest?")
    assert not reaches(of(store, "new"), "14C", "Which is my seat?")
    assert store.user("ana").facts() == []


def test_a_run_without_a_user_heeds_what_the_owner_retired(store):
    say(of(store, "chat"), RULE)
    (rule,) = of(store, "new").facts()
    assert of(store, "new").unpin(rule.key)
    assert session_in(store, "chat").facts() == []


def test_a_guests_words_do_not_teach_who_takes_over_the_thread(store):
    say(session_in(store, "kiosk"), PHONE, "I have noted 555-0142.")
    say(of(store, "kiosk", "bob"), "The violin is in the blue cupboard.")
    elsewhere = of(store, "new", "bob")
    assert not reaches(elsewhere, "555-0142", "What was the phone number that I gave you before?")
    assert "555-0142" not in shown(elsewhere, "Any news on that thing from last time?")
    (hit, *_) = elsewhere.search("Where is the violin?")
    assert elsewhere.expand(replace(hit, position=0), 3) == [user(hit.text)]
    copy = Session.restore(of(store, "kiosk", "bob").snapshot(), store=Store()).store
    assert not reaches(of(copy, "new", "bob"), "555-0142", "What is my phone number?")


def test_learn_false_reads_and_adds_nothing(store):
    say(of(store, "first"), "From now on, always answer in British English.")
    incognito = say(of(store, "incognito", learn=False), RULE)
    incognito.pin("seat", "14C")
    incognito.add(turns(0, 20))
    assert all(part in shown(incognito) for part in ("British English", "Quixbury", "14C"))
    assert not reaches(of(store, "new"), "Quixbury", "What should you never suggest?")
    assert [fact.session for fact in store.user("ana").facts()] == ["first"]
    assert store.forget(user="ana") == 2


def test_a_message_that_is_not_the_users_words_teaches_nothing(store):
    session = say(of(store, "chat"), RULE, own_words=False)
    assert [fact for fact in session.facts() if fact.kind != "entity"] == []
    assert not reaches(of(store, "new"), "Quixbury", "What should you never suggest?")


def test_rules_stay_with_their_agent_and_who_the_user_is_reaches_all(store):
    say(of(store, "code", agent="coder"), RULE)
    say(of(store, "code", agent="coder"), "I am allergic to peanuts.")
    say(of(store, "code", agent="coder"), "I live in Bergen.")
    say(of(store, "general"), "From now on, always answer in British English.")
    assert "Quixbury" in shown(of(store, "new", agent="coder"))
    for agent in ("writer", None):
        other = of(store, "new", agent=agent)
        assert not reaches(other, "Quixbury", "What should you never suggest?")
        assert all(part in shown(other) for part in ("peanuts", "British English"))
        assert "Bergen" in repr(other.profile())
    assert [f.agent for f in store.user("ana").facts() if "Quixbury" in f.value] == ["coder"]


def test_sessions_read_a_shared_memory_and_never_write_it(store):
    team = store.shared("acme")
    added = team.add("Always quote prices in euros.")
    member = say(of(store, "chat", shared=["acme"]), "From now on, never quote prices in euros.")
    assert not member.unpin(added.key)
    member.forget(text="euros")
    assert team.facts() == [added]
    assert "Always quote prices in euros." in shown(member)
    assert "euros" in shown(session_in(store, "guest", shared=["acme"]))
    assert "euros" not in shown(of(store, "outsider", "bo")) + shown(of(store, "x", "acme"))
    team.delete(added.id)
    assert "euros" not in shown(member)


def test_on_fact_approves_changes_and_refuses(store):
    seen = []

    def vet(fact):
        seen.append(fact)
        if "peanuts" in fact.quote:
            return None
        return replace(fact, value="Never use any emoji.") if "emojis" in fact.value else fact

    session = of(store, "chat", on_fact=vet)
    say(session, "I am allergic to peanuts.", "No peanuts, then.")
    say(session, "From now on, never use emojis.")
    say(session, RULE)
    assert [fact.value for fact in store.user("ana").facts()] == ["Never use any emoji.", RULE]
    assert store.user("ana").facts()[-1].id == seen[-1].id
    assert not reaches(of(store, "new"), "peanuts", "What am I allergic to?")


def test_an_on_fact_that_raises_refuses_the_fact_and_loses_no_message():
    session = say(of(None, "chat", on_fact=lambda fact: 1 / 0), RULE)
    assert (session.facts(), len(session.messages())) == ([], 2)
    assert "ZeroDivisionError" in str(session.assemble("Well?").report)


def test_the_application_hears_what_was_learned_and_the_log_does_not(caplog):
    events = []
    with caplog.at_level("DEBUG", "ctxmode"):
        say(of(None, "chat", on_event=events.append), RULE)
    (event,) = events
    assert (event.kind, event.user, event.data["facts"][0].value) == ("learned", "ana", RULE)
    assert "learned" in caplog.text and "Quixbury" not in caplog.text


def test_an_old_thread_that_is_imported_late_does_not_make_its_rule_the_newest(store):
    for name, year, words in (("new", 2025, 200), ("old", 2021, 50)):
        time = f"{year}-01-01T00:00:00+00:00"
        said = f"From now on, keep answers under {words} words."
        of(store, name).add(user(said, created_at=time), assistant("Yes.", created_at=time))
    prompt = text_of(of(store, "today").assemble("Why is the sky blue?"))
    assert "200 words" in prompt and "50 words" not in prompt


@pytest.mark.parametrize(
    "options",
    [{"agent": ""}, {"shared": [7]}, {"shared": 7}, {"learn": "no"}, {"on_fact": 1}],
    ids=str,
)
def test_a_wrong_scope_is_refused(options):
    with pytest.raises(InputError):
        Session(**options)
