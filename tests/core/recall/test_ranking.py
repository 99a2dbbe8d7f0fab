import pytest

from ctxmode.recall import excerpts, hits
from tests.core.recall.logs import Log, buried, chatter, said


def before(texts, first, second):
    return first in texts and (second not in texts or texts.index(first) < texts.index(second))


@pytest.mark.parametrize(
    ("asked", "answer", "question"),
    [
        ("Which airline flies to Lima?", "LATAM, twice daily.", "What airline was it for Lima?"),
        ("全聚德怎么联系？", "打 010-6701 就行。", "全聚德的电话是多少来着？"),
    ],
)
def test_a_question_brings_its_answer(asked, answer, question):
    log = Log(buried(said(asked), said(answer, "assistant")))
    assert set(log.recalled(question)[:2]) == {asked, answer}


def test_a_chinese_word_of_one_character_is_found_among_new_neighbours():
    assert (
        Log(buried(said("我养了一只猫，名字是团子。")))
        .recalled("我的猫叫什么？")[0]
        .endswith("团子。")
    )


def test_an_answer_brings_its_question():
    log = Log(buried(said("Any allergies?", "assistant"), said("Only shellfish.")))
    assert "Any allergies?" in log.recalled("Did I mention shellfish?")[:5]


def test_a_passage_brings_its_heading_and_not_the_whole_document():
    sections = [
        f"## Plan {number}\n\n" + " ".join(message["content"] for message in chatter(12, number))
        for number in range(40)
    ]
    sections[30] = "## Enterprise\n\nSeats are unlimited.\n\nRefunds take nine days."
    log, question = Log([said("\n\n".join(sections), "assistant")]), "How long do refunds take?"
    texts = log.recalled(question)
    assert texts[0] == "Refunds take nine days."
    assert len(texts) < 12
    assert excerpts(log.rank(question), log.entries)[0].heading.text == "## Enterprise"


@pytest.mark.parametrize("name", ["Ana", "Ben"])
def test_the_named_speaker_comes_first(name):
    ana = said("Tennis on clay is the best.", name="Ana")
    ben = said("Tennis on grass is the best.", "assistant", name="Ben")
    log = Log([*buried(ana), *buried(ben)])
    theirs = (ana if name == "Ana" else ben)["content"]
    assert log.recalled(f"Which tennis does {name} like?")[0] == theirs
    assert log.found(f"{name} tennis")[0] == theirs


def test_i_and_you_choose_the_role():
    mine, yours = said("Rioja suits lamb."), said("Merlot suits lamb.", "assistant")
    log = Log([*buried(mine), *buried(yours)])
    assert log.recalled("What did I say about lamb?")[0] == mine["content"]
    assert log.recalled("What did you say about lamb?")[0] == yours["content"]


@pytest.mark.parametrize(
    ("question", "day"),
    [
        ("What did I cook last Tuesday?", 10),
        ("What did I cook on 3 June?", 3),
        ("What did I cook yesterday?", 11),
        ("我三天前做了什么菜？", 9),
        ("我6月5号做了什么菜？", 5),
    ],
)
def test_a_named_day_comes_first(question, day):
    messages = []
    for number in range(1, 12):
        time = f"2025-06-{number:02}T19:00:00"
        messages += [said("I cooked. 我做了菜。", created_at=time), *chatter(9, created_at=time)]
    assert Log(messages).rank(question).candidates[0].position == 10 * (day - 1)


def test_a_date_in_the_text_is_found_as_well():
    log = Log(
        buried(said("The dentist is on 3 March."), *chatter(10), said("Dentist again: 9 May."))
    )
    assert log.recalled("Was my dentist visit on 3 March?")[0] == "The dentist is on 3 March."


def test_a_name_links_turns_that_share_no_word_with_the_question():
    job = said("Mirela started at the observatory.")
    log = Log([*buried(said("My sister is Mirela.")), *buried(job)])
    assert job["content"] in log.recalled("Where does my sister work?")


def test_a_follow_up_is_read_with_the_turn_before():
    one, other = "Hotel Astoria charges 90 a night.", "Hotel Bellevue charges 70 a night."
    log = Log([*buried(said(one)), *buried(said(other))])
    assert log.recalled("What does it charge?", previous="Back to the Astoria.")[0] == one
    assert log.recalled("What does it charge?", previous="Back to the Bellevue.")[0] == other


def test_a_question_with_its_own_subject_ignores_the_turn_before():
    log = Log(buried(said("Kate flew to see her mother.")))
    question = "When did Kate see her mother?"
    assert log.rank(question, previous="The kettle leaks.") == log.rank(question)


def test_a_superseded_value_never_outranks_the_current_one():
    old, new = "The launch deadline for the project is 3 May.", "Make the deadline 9 June."
    log = Log([said(old), *buried(), said(new), *chatter(9)])
    question, outdated = "What is the launch deadline for the project?", {"main": {0}}.get
    assert log.found(question)[0] == log.recalled(question)[0] == old
    assert log.found(question, outdated=outdated) == [new, old]
    assert before(log.recalled(question, outdated=outdated), new, old)
    marked = hits(log.rank(question, outdated=outdated), log.entries)
    assert [hit.text for hit in marked if hit.outdated] == [old]


def test_turns_of_the_same_intent_rank_higher():
    refund = said("The parcel came broken.", intent="refund")
    tracking = said("The parcel came late.", intent="tracking")
    log = Log([*buried(refund), *buried(tracking)])
    for message in (refund, tracking):
        assert log.recalled("My parcel?", intent=message["intent"])[0] == message["content"]
        assert log.found("parcel", intent=message["intent"])[0] == message["content"]


def test_what_the_prompt_holds_is_not_returned():
    log = Log([said("The kayak is red."), *chatter(30), said("The kayak is heavy.")])
    positions = [c.position for c in log.rank("My kayak?", visible_from=20).candidates]
    assert positions[0] == 0
    assert max(positions) < 20


def test_other_tasks_are_neither_matches_nor_neighbours():
    log = Log([said("The kayak is red.", task="a"), said("The kayak is blue.", task="b")] * 3)
    assert set(log.recalled("My kayak?", task="a")) == {"The kayak is red."}
    assert set(log.found("kayak", task="b")) == {"The kayak is blue."}
    assert log.recalled("My kayak?", task="c") == []


@pytest.mark.parametrize("sessions", [2, 60])
def test_the_users_other_sessions_are_read(sessions):
    others = [Log(chatter(10, number), f"other-{number}") for number in range(sessions)]
    others[1] = Log([said("My locker code is 4417.")], "gym")
    log = Log(chatter(4), others=others)
    best = log.rank("What is my locker code, and the kettle's?", visible_from=0).candidates[0]
    assert (best.session, best.position) == ("gym", 0)


@pytest.mark.parametrize("question", ["What did we talk about last time?", "我们上次聊了什么？"])
def test_last_time_means_the_latest_other_conversation(question):
    early = Log([said("Let's plan the wedding.", created_at="2025-01-05T10:00:00")], "b")
    late = Log([said("Let's fix the bicycle.", created_at="2025-03-05T10:00:00")], "a")
    assert Log([], others=[early, late]).recalled(question) == ["Let's fix the bicycle."]


def test_a_rare_word_is_found_however_common_the_others_are():
    log = Log([said("The kettle is from Kyoto."), *[said("The kettle leaks.")] * 12_000])
    assert log.recalled("Is my kettle from Kyoto?")[0] == "The kettle is from Kyoto."


def test_about_as_much_is_returned_as_was_asked_for():
    log = Log(chatter(2000))
    for tokens in (200, 2000):
        size = sum(map(len, log.recalled("What did I say about the kettle?", tokens=tokens))) / 4
        assert tokens / 2 < size < tokens * 2
