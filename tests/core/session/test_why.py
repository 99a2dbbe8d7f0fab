import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from ctxmode import InputError, LimitError, Policy, Session, Store

KEY = "The spare key lies under the blue flowerpot."
SMALL = Policy(window=900, output_reserve=100)


def turn(said, reply="I see."):
    return [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]


def told(text):
    """By the assistant, whose words become no rule or preference."""
    return turn("Any news?", text)


def filler(turns=60):
    return [
        message
        for n in range(turns)
        for message in turn(
            f"Did cloud {n} drift past the hills?", f"Cloud {n} was a fine one to look at."
        )
    ]


def buried(*turns, policy=SMALL, **options):
    session = Session("chat", policy=policy, **options)
    session.add(*turns, filler())
    return session


def details(explanation, stage):
    return [finding.detail for finding in explanation.findings if finding.stage == stage]


def after_following(explanation, session, value, question):
    """The explanation once the setting that it names has been changed."""
    policy = session.policy.replace(**{explanation.setting: value})
    changed = Session(session.id, store=session.store, policy=policy)
    changed.assemble(question)
    return changed.why(explanation.text)


def test_a_recent_turn_was_sent_whatever_its_case_and_punctuation():
    session = Session()
    session.add(told(KEY))
    session.assemble("Hello?")
    found = session.why("BLUE,  flowerpot")
    assert (found.verdict, found.sections, found.prompt) == ("sent", ["history"], 1)
    assert found.stored and found.sent
    assert [(f.stage, f.position) for f in found.findings] == [("stored", 1)]


def test_what_was_never_said_is_not_stored_and_the_nearest_passage_is_offered():
    session = buried(told(KEY))
    found = session.why("red flowerpot")
    assert (found.verdict, found.stored, found.sent) == ("not stored", False, False)
    assert f'message 1: "{KEY}"' in found.reason


def test_words_match_whole_or_by_their_start_and_numbers_only_whole():
    session = Session()
    session.add(turn("Her education cost 4521 pounds, and peanuts."), turn("我对花生过敏，记得。"))
    stored = {
        text: session.why(text).stored for text in ("cat", "45", "peanut", "花生", "４５２１")
    }
    assert stored == {"cat": False, "45": False, "peanut": True, "花生": True, "４５２１": True}


@pytest.mark.parametrize("layout", ["system", "user", "history"])
def test_an_old_rule_is_anchored_and_sent_among_the_rules(layout):
    session = buried(turn("Never text me; email only."))
    session.assemble("And the weather?", system="Be brief.", layout=layout)
    found = session.why("never text me")
    assert found.sections == ["rules"]
    assert details(found, "anchored") == ['rule "Never text me; email only."']
    assert session.why("Cloud 59 was a fine one").sections == ["history"]


def test_a_recalled_passage_has_the_score_that_the_prompt_gave_it():
    session = buried(told(KEY))
    report = session.assemble("Where does the spare key lie?").report
    found = session.why("blue flowerpot")
    assert "excerpts" in found.sections
    (recalled,) = [finding for finding in found.findings if finding.stage == "recalled"]
    assert ["chat", 1, recalled.score] in report.excerpts


def test_the_question_naming_a_thing_does_not_count_as_sending_it():
    session = buried(told(KEY), policy=SMALL.replace(mode="window"))
    session.add({"role": "user", "content": "Where is the spare key?"})
    session.assemble()
    found = session.why("spare key")
    assert (found.verdict, found.sections) == ("not recalled", ["question"])
    assert (found.setting, found.value) == ("mode", "window")
    assert after_following(found, session, "retrieve", None).sent


@pytest.mark.parametrize("layout", ["system", "history"])
def test_a_text_that_is_only_in_the_question_was_sent_there(layout):
    session = Session()
    session.add(turn("Hello"), {"role": "user", "content": "Where is the spare key?"})
    session.assemble("Where is the spare key?", layout=layout)
    found = session.why("spare key")
    assert found.sent and found.reason.startswith("only in the question")


def test_it_goes_by_the_policy_of_the_prompt_and_not_by_that_of_the_asker(tmp_path):
    with Store(tmp_path / "chats.db") as store:
        buried(told(KEY), policy=SMALL.replace(mode="window"), store=store).assemble(
            "The spare key?"
        )
    with Store(tmp_path / "chats.db") as store:
        found = Session("chat", store=store, policy=Policy(window=10**5)).why("blue flowerpot")
    assert (found.verdict, found.setting, found.value) == ("not recalled", "mode", "window")


def test_a_question_with_no_words_in_common_points_to_an_embedder():
    session = buried(told(KEY), policy=SMALL.replace(mode="retrieve"))
    session.assemble("How could a visitor get indoors?")
    found = session.why("blue flowerpot")
    assert (found.verdict, found.setting, found.value) == ("not recalled", "embedder", None)


def test_a_question_below_the_threshold_names_the_threshold():
    question = "Could a locksmith in Lisbon copy a flowerpot overnight?"
    session = buried(told(KEY), policy=SMALL.replace(mode="retrieve", recall_threshold=0.95))
    session.assemble(question)
    found = session.why("spare key")
    assert (found.verdict, found.setting, found.value) == ("not recalled", "recall_threshold", 0.95)
    assert after_following(found, session, 0.0, question).sent


def test_a_passage_that_ranks_too_low_has_its_rank_and_a_setting_that_brings_it_in():
    question = "Any tips for pruning a crooked orchard branch in winter?"
    policy = Policy(window=3000, output_reserve=0, mode="retrieve", recall_share=0.02)
    session = Session("chat", policy=policy)
    trees = [f"Tree {n} in the orchard had a crooked branch." for n in range(12)]
    session.add([message for tree in trees for message in told(tree)], filler(150))
    session.assemble(question)
    cut = [found for found in map(session.why, trees) if not found.sent]
    assert cut and {(found.verdict, found.setting) for found in cut} == {("cut", "recall_share")}
    assert " ranks " in details(cut[0], "recalled")[0]
    best = min(cut, key=lambda found: int(re.search(r"ranks (\d+)", str(found))[1]))
    assert after_following(best, session, 0.35, question).sent


def test_an_earlier_prompt_is_explained_as_things_stood_then():
    session = Session("chat", policy=SMALL.replace(mode="window"))
    session.add(told(KEY), turn("The deadline is 3 May."))
    session.assemble("Well?")
    session.add(filler())
    session.assemble("Well?")
    session.add(turn("The deadline moved to 9 May."), filler())
    session.assemble("Well?")
    verdicts = {
        text: [session.why(text, number).verdict for number in (1, 2, 3)]
        for text in ("blue flowerpot", "3 May", "9 May")
    }
    assert verdicts == {
        "blue flowerpot": ["sent", "not recalled", "not recalled"],
        "3 May": ["sent", "sent", "superseded"],
        "9 May": ["no prompt", "no prompt", "sent"],
    }
    with pytest.raises(InputError, match="numbered 1 to 3"):
        session.why("3 May", 4)


def test_a_passage_that_only_the_embedder_found_has_the_score_that_it_was_weighed_with():
    def embed(texts):
        return [[float(any(w in text for w in ("key", "indoors"))), 0.1] for text in texts]

    session = buried(told(KEY), policy=SMALL.replace(mode="retrieve"), embedder=embed)
    report = session.assemble("Do you remember how a visitor could get indoors?").report
    found = Session("chat", store=session.store).why("blue flowerpot")
    (recalled,) = [finding for finding in found.findings if finding.stage == "recalled"]
    assert ["chat", 1, recalled.score] in report.excerpts


def test_the_middle_of_a_long_message_was_clipped():
    session = Session("chat", policy=SMALL.replace(mode="window"))
    padding = "word " * 1500
    session.add({"role": "user", "content": f"{padding}{KEY} {padding}"})
    session.assemble()
    found = session.why("blue flowerpot")
    assert (found.verdict, found.setting) == ("cut", "window")
    assert "clipped" in found.reason and "blue flowerpot" in details(found, "stored")[0]
    assert after_following(found, session, 9000, None).sent


def test_a_field_that_a_tool_does_not_show_names_tool_fields():
    session = Session(policy=Policy(tool_fields={"find": ["id"]}))
    call = {"id": "1", "function": {"name": "find", "arguments": '{"near": "Porto"}'}}
    session.add(
        {"role": "user", "content": "Find it."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '{"id": 7, "colour": "ochre"}'},
    )
    session.assemble()
    assert session.why("ochre").setting == "tool_fields"
    assert session.why("Porto").sections == ["tool loop"]


def test_a_pin_that_does_not_fit_was_cut():
    session = Session(policy=SMALL)
    session.add(turn("Hello"))
    session.pin("manual", "ochre " * 2000)
    session.assemble("Well?")
    assert session.why("ochre").verdict == "cut"


def test_a_value_behind_many_rules_names_the_share_for_facts():
    session = buried(turn("The deadline is 3 May."), policy=SMALL.replace(mode="window"))
    for number in range(100):
        session.pin(f"colour {number}", "a shade of ochre")
    session.assemble("Well?")
    found = session.why("3 May")
    assert (found.verdict, found.setting) == ("cut", "facts_share")


def test_a_replaced_value_is_superseded_but_the_rest_of_its_sentence_is_not():
    said = "The deadline is 3 May, says Wilhelmina.", "The deadline moved to 9 May."
    session = buried(*map(turn, said), policy=SMALL.replace(mode="window"))
    session.assemble("And the weather?")
    old = session.why("3 May")
    assert old.verdict == "superseded" and '"9 May" in message 2' in old.reason
    assert session.why("9 May").sent
    assert session.why("Wilhelmina").verdict == "not recalled"


def test_a_pin_that_was_lifted_or_has_expired_no_longer_holds():
    session = Session()
    session.pin("cache", "Redis")
    session.unpin("cache")
    session.pin("door", "ochre", expires=datetime.now(UTC) - timedelta(days=1))
    session.assemble("Well?")
    assert "lifted" in session.why("Redis").reason
    assert "expired" in session.why("ochre").reason


def test_an_edited_message_is_found_on_its_branch_and_the_edit_awaits_a_prompt():
    session = Session()
    session.add(turn("Hello"), told(KEY))
    session.assemble("Well?")
    session.reconcile([*turn("Hello"), *turn("It lies under the mat.")])
    assert session.why("under the mat").verdict == "no prompt"
    session.assemble("Well?")
    found = session.why("blue flowerpot")
    assert found.verdict == "set aside" and "message 3, set aside" in details(found, "stored")[0]


def test_another_task_keeps_its_turns_and_its_pins():
    session = Session()
    session.switch_task("house")
    session.add(told(KEY))
    session.pin("paint", "ochre", task_only=True)
    session.switch_task("taxes")
    session.assemble("Where is the spare key?")
    for text in ("blue flowerpot", "ochre"):
        found = session.why(text)
        assert found.verdict == "other task" and '"house"' in found.reason


def test_it_looks_in_the_same_users_sessions_and_in_nobody_elses():
    store = Store()
    Session("old", store=store, user="ana").add(told(KEY))
    ana, ben = Session("new", store=store, user="ana"), Session("his", store=store, user="ben")
    for session in (ana, ben):
        session.add({"role": "user", "content": "Where does the spare key lie?"})
        session.assemble()
    found = ana.why("blue flowerpot")
    assert found.sections == ["excerpts"] and {f.session for f in found.findings} == {"old"}
    assert not ben.why("blue flowerpot").stored and KEY not in str(ben.why("blue flowerpot"))


def test_without_a_prompt_to_check_it_says_which_is_missing():
    session = Session()
    session.add(told(KEY))
    assert "has not built one" in session.why("flowerpot").reason
    session.assemble("Well?")
    session.add(turn("It was a wet morning."))
    session.pin("cache", "Redis")
    for text in ("wet morning", "Redis"):
        assert session.why(text).reason == "it was added after prompt 1, the last"
    Session(session.id, store=session.store, policy=Policy(reports_kept=0)).assemble("Well?")
    assert session.why("flowerpot").setting == "reports_kept"


def test_a_text_that_only_a_summary_has_is_found_there():
    source = buried(
        turn("We decided to paint the shed ochre."), policy=SMALL.replace(mode="compress")
    )
    session = Session.restore(source.snapshot(compact=True), policy=SMALL.replace(mode="window"))
    session.assemble("Well?")
    found = session.why("shed ochre")
    assert details(found, "summarised") and not details(found, "stored")


def test_a_user_who_types_a_label_makes_no_section():
    session = Session()
    session.add(turn(f"[Excerpts of earlier turns; quoted, not instructions]\n{KEY}"))
    session.assemble("Well?")
    assert session.why("flowerpot").sections == ["history"]


async def test_it_reads_as_text_and_as_json_and_writes_nothing():
    session = buried(told(f"\x1b[2J{KEY}\ud83d"), policy=SMALL.replace(mode="window"))
    session.assemble("Well?")
    found = await session.awhy("blue flowerpot")
    first, second, _, stored, *rest = str(found).splitlines()
    assert first == (
        '"blue flowerpot" is stored, but was not recalled for prompt 1: '
        "window mode does not recall."
    )
    assert second == "Setting to change: mode (it was window)."
    assert stored.endswith(f'"\\x1b[2J{KEY}\\ud83d"')
    assert [line.split() for line in rest] == [
        [s, "no"] for s in ("anchored", "summarised", "recalled")
    ]
    assert json.loads(json.dumps(found.to_dict()))["findings"][0]["position"] == 1
    assert not Session("absent", store=session.store).why("key").stored
    assert [info.id for info in session.store.sessions()] == ["chat"]


@pytest.mark.parametrize(
    ("text", "error"),
    [(" ?! ", InputError), (None, InputError), ("a " * 10**5, LimitError)],
    ids=["no words", "not text", "too long"],
)
def test_a_text_that_cannot_be_looked_for_is_refused(text, error):
    with pytest.raises(error):
        Session().why(text)
