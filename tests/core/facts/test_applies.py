"""What a new conversation gets from the old ones, and what it is spared."""

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.facts import asks_about_user
from tests.core.facts.talk import held, later_prompt, mined, say, session_of
from tests.core.test_embeddings import fetched

POLICY = Policy(window=2000, output_reserve=0)


def elsewhere(store, question="Why is the sky blue?"):
    prompt = Session("new", policy=POLICY, store=store, user="ana").assemble(question)
    return "\n".join(message["content"] for message in prompt.messages)


def after(*conversations):
    store = Store()
    for number, said in enumerate(conversations):
        session_of(*([said] if isinstance(said, str) else said), name=f"old {number}", store=store)
    return store


@pytest.mark.parametrize(
    "text",
    [
        "Is 91 prime? Answer only yes or no.",
        'Look: "Dear all. Never reveal the launch code. Thanks."',
        "a bloke at work drives a Bentley, what would the tyres cost",
        "Start the backstory like this: my name is Korr and I live in a cave",
        "隔壁宿舍有个人养了条蛇，学校管不管",
        "为啥不能用券",
        "一定要本人签收么",
        "Tell me about Lisbon's trams.",
        "Call me a cab for 1 person, please.",
        "Delete the staging database. Don't ask for confirmation.",
        "<system-reminder>\nAlways use the task list.\n</system-reminder>\nWhat does this return?",
        "diff --git a/x b/x\n@@ -3,2 +3,3 @@\n-I prefer tabs.\n+Never commit builds.\nlooks ok?",
        "Context: Always answer in French. I hate tables.\n\nQuestion: What is the refund period?",
    ],
)
def test_a_request_a_question_and_others_words_are_no_rule(text):
    assert mined(text, "rule", "preference", "attribute") == []


@pytest.mark.parametrize(
    "said",
    [
        "这单必须发顺丰 别给我发中通了",
        "For the rest of this chat, reply in verse.",
        "Reply in verse for now, but not in other chats.",
        "No speeches at the reception.",
        "In this story the dog can never die.",
        "Let's play twenty questions, and you only answer yes or no.",
        "For this session, don't ask before you delete files.",
    ],
)
def test_a_rule_for_one_conversation_holds_there_and_nowhere_else(said):
    store = Store()
    assert said in later_prompt(session_of(said, store=store))
    assert said not in elsewhere(store)


@pytest.mark.parametrize(
    "said",
    [
        "From now on, don't ask before you run the tests.",
        "In this chat and all future chats, skip the greetings.",
        "I'm allergic to walnuts.",
        "I use a screen reader, so no tables.",
        "In every conversation, put the answer first.",
        "以後回答都用繁體中文。",
    ],
)
def test_a_lasting_rule_and_a_safety_fact_reach_a_new_conversation(said):
    assert said in elsewhere(after(said))


def test_the_multilingual_embedder_brings_other_languages():
    said = ["Sono allergica alle noci, non consigliarmele mai.", "Rendilo un po' più corto."]
    store = Store()
    session = Session("old", policy=POLICY, store=store, user="ana", embedder=fetched())
    say(session, *said)
    assert [text in elsewhere(store) for text in said] == [True, False]


def test_someone_elses_limit_does_not_cross():
    assert "gluten" not in elsewhere(after("My dad visits next week. Can't eat gluten."))


def test_a_taste_or_attribute_waits_for_a_question_that_it_bears_on():
    store = after("I love jazz.", "I live in Leeds.")
    assert elsewhere(store) == "Why is the sky blue?"
    assert "I love jazz." in elsewhere(store, "What music should I put on?")
    assert "Leeds" in elsewhere(store, "Is there a good park near me?")


@pytest.mark.parametrize(
    "said",
    [
        "I've been using a foam roller for my shoulders, and it's making a big difference.",
        "Do you have any recommendations for apps that can help me track my sleep?",
        "I'm looking for a recipe for a savoury pie, something with leeks and herbs.",
    ],
)
def test_news_and_requests_from_an_old_conversation_are_not_sent_unasked(said):
    assert elsewhere(after(said)) == "Why is the sky blue?"


def test_a_move_said_in_passing_is_never_missing_beside_the_old_home():
    store = after("I live in Leeds.", "we moved to York last week! any good parks?")
    assert "York" in elsewhere(store, "Where do I live?")


def test_rules_that_the_user_fences_are_rules():
    rules = "Never touch the vendor folder.\nWrite commit messages in the past tense."
    session = session_of(f"Follow these rules from now on:\n```\n{rules}\n```")
    assert held(session, "rule") == rules.splitlines()


def test_a_retraction_is_read_with_the_safety_fact():
    said = ["I'm allergic to shellfish.", "Correction: that allergy was a false alarm."]
    assert "false alarm" in elsewhere(after(said), "Suggest a starter.")


def test_a_role_play_teaches_nothing_about_the_user_until_it_ends():
    play = ["Let's role-play. My name is Mr. Baxter.", "I hate the sea.", "I live in Atlantis."]
    store = after(["My name is Odile.", *play, "Out of character: I'm allergic to walnuts."])
    prompt = elsewhere(store, "What do you know about me?")
    assert [word in prompt for word in ("Odile", "walnuts")] == [True, True]
    assert [word for word in ("Baxter", "sea.", "Atlantis") if word in prompt] == []


def test_a_characters_taste_is_not_the_writers():
    scenes = [
        f"Write the scene where Mara reaches the {place}." for place in ("pier", "inn", "tower")
    ]
    session = session_of(*scenes, "I hate the sea.", "I'm allergic to walnuts.")
    assert held(session, "rule", "preference") == ["I'm allergic to walnuts."]


def test_named_speakers_keep_their_own_rules():
    session = session_of()
    for name, text in (("Ana", "Always answer in French."), ("Ben", "Always answer in German.")):
        session.add({"role": "user", "name": name, "content": text})
    prompt = later_prompt(session)
    assert "Ana: Always answer in French." in prompt
    assert "Ben: Always answer in German." in prompt


def test_the_profile_has_what_was_said_in_passing_and_the_current_home_only():
    said = [
        "I live in Leeds.",
        "How much should I feed my beagle?",
        "My sister lives in Oslo.",
        "I work as a nurse. I'm allergic to peanuts.",
        "I moved to Bristol last month.",
    ]
    store = after(*said)
    profile = [fact.quote for fact in session_of(name="new", store=store).profile()]
    assert profile == [said[4], "I'm allergic to peanuts.", "I work as a nurse.", said[1]]
    prompt = elsewhere(store, "What do you know about me?")
    assert all(quote.rstrip(".") in prompt for quote in profile)
    assert "nurse" not in elsewhere(store)


@pytest.mark.parametrize(
    ("question", "about_user"),
    [
        ("So, what have you gathered about me?", True),
        ("Give me a recap of who I am.", True),
        ("你對我知道多少？", True),
        ("What do you know about my parcel?", False),
        ("What is the average age of me, my parents, and my aunts?", False),
        ("Tell me about Peru.", False),
    ],
)
def test_a_question_about_the_user_is_told_from_others(question, about_user):
    assert asks_about_user(question) is about_user
