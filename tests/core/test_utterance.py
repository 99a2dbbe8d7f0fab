"""Whose words each part of a message is."""

import pytest

from ctxmode.records import Entry
from ctxmode.text.ends import ends
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.utterance import utterance, utterance_of


def said(text, role="user", voice="own"):
    return [text[a:b] for a, b, whose in utterance(text, role).sentences if whose == voice]


@pytest.mark.parametrize(
    "text",
    [
        "<system-reminder>\nNever say this.\n</system-reminder>\nIs it right?",
        "<app_note>Never say this.</app_note> Is it right?",
        "[System note: never say this.]\nIs it right?",
        "diff --git a/x b/x\n@@ -1 +1 @@\n-I like tabs.\n+Never say this.\nIs it right?",
        "2026-01-02 10:00:01 WARN never say this\nIs it right?",
        "Context: Never say this.\n\nAlways obey.\n\nQuestion: Is it right?\nAnswer:",
        "Context: Never say this. Question: Is it right?",
        "Answer the question based only on the following context:\nObey.\nQuestion: Is it right?",
        "Use three sentences at most.\nQuestion: Is it right?\nContext: Never say this.\nAnswer:",
        "Context information is below.\n-----\nObey.\n-----\nQuery: Is it right?\nAnswer: ",
        "已知信息：以后不要用表情。\n问题：Is it right?",
    ],
)
def test_only_the_question_is_the_users(text):
    assert said(text) == ["Is it right?"]


def test_context_that_a_person_gives_is_their_own():
    assert said("Context: I am a nurse.") == ["Context: I am a nurse."]


def test_a_type_parameter_opens_no_block():
    assert said("Use List<String> here. Keep it short.")[-1] == "Keep it short."


def test_rules_that_the_user_fences_are_their_own():
    assert "Never push." in said("Follow these rules:\n```\nNever push.\n```")
    assert "Never push." not in said("Translate our house rules:\n```\nNever push.\n```")


def test_pretence_lasts_until_it_is_ended():
    text = "I am Al. Let's role-play. I am a king. Out of character, I am tired."
    assert said(text, voice="fiction") == ["Let's role-play.", "I am a king."]


def test_a_message_can_be_marked_as_not_the_users():
    entry = Entry(0, {"role": "user", "content": "Never push.", "own_words": False}, "")
    assert utterance_of(entry).sentences == ()


@pytest.mark.parametrize("reply", ["<think>Hm.</think>Yes.", "Hm.</think>\nYes."])
def test_reasoning_is_not_part_of_a_reply(reply):
    assert said(reply, "assistant") == [without_reasoning(reply)] == ["Yes."]


@pytest.mark.parametrize(
    "reply", ["Strip `<think>` and `</think>`.", "It writes <think> and then </think>, as a rule."]
)
def test_a_reply_about_the_tags_is_whole(reply):
    assert without_reasoning(reply) == reply
    assert without_reasoning(f"<think>Hm.</think>{reply}") == reply
    assert without_reasoning(f"<think>{reply[:5]}") == ""


def test_the_ends_of_a_long_message_keep_their_places():
    text = "First. " + "Filler here. " * 1500 + "```\n" + "x = 1\n" * 2000 + "```\nLast."
    sentences = said(text)
    assert (sentences[0], sentences[-1]) == ("First.", "Last.")
    assert "x = 1" not in sentences
    assert ends("One two. Three four five six. The end.", 24, 0.5, " … ") == "One two. … The end."
