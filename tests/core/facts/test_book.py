import random
from dataclasses import replace

import pytest

from ctxmode.facts import FactBook, Occasion
from ctxmode.records import Fact
from tests.core.facts.talk import SCOPE, book_of, mined, standing, tell, values


@pytest.mark.parametrize(
    ("first", "second", "old", "new"),
    [
        ("The deadline is March 3.", "The deadline moved to April 9.", "March 3", "April 9"),
        ("Our deadline is March 3.", "The new deadline is April 9.", "March 3", "April 9"),
        ("The project deadline is May 3.", "The deadline is now May 9.", "May 3", "May 9"),
        ("The deadline is March 3.", "We pushed the deadline to Friday.", "March 3", "Friday"),
        ("My budget is $500.", "My budget is now $800.", "$500", "$800"),
        ("截止日期是3月3日。", "截止日期改到4月9日了。", "3月3日", "4月9日"),
        ("预算是五千元。", "预算改成八千元。", "五千元", "八千元"),
    ],
)
def test_a_new_value_is_current_and_the_old_one_history(first, second, old, new):
    book = book_of(first, second)
    assert list(values(book).values()) == [new]
    assert not any(old in fact.quote for fact in book.current(SCOPE))
    (past,) = [f for f in book.history(SCOPE) if f.kind == "value" and f.superseded_by]
    assert (past.value, past.quote, past.superseded_by.value) == (old, first, new)
    assert list(book.outdated_positions("chat")) == [0]
    assert past in book.outdated("chat", 0)


def test_a_value_can_change_back():
    days = ["March 3", "April 9", "March 3"]
    assert values(book_of(*(f"The deadline is {day}." for day in days))) == {"deadline": "March 3"}


def test_every_statement_of_a_replaced_value_is_outdated():
    book = book_of(*["The deadline is March 3."] * 2, "The deadline is April 9.")
    assert len(book.outdated_positions("chat")) == 2


@pytest.mark.parametrize(
    "said",
    [
        ("My birthday is May 2.", "My sister's birthday is June 9."),
        ("My sister's birthday is June 9.", "My birthday is May 2."),
        ("The tax deadline is May 2.", "The thesis deadline is June 9."),
        ("The meeting is on May 2.", "The meeting is at 3pm."),
        ("我的生日是5月2日。", "我妹妹的生日是6月9日。"),
        ("I'm allergic to peanuts.", "I'm allergic to shellfish."),
        ("I'm allergic to peanuts.", "My son is not allergic to peanuts."),
        ("Never use emojis.", "Never use tables."),
        ("Keep emails under 50 words.", "Keep reports under 500 words."),
        ("Always answer in French.", "Always write code comments in English."),
        ("Don't call me Sam.", "Don't call me buddy."),
        ("Never use emojis.", "You can use tables again."),
        ("我对花生过敏。", "我对海鲜过敏。"),
    ],
)
def test_similar_facts_about_different_things_replace_nothing(said):
    book = book_of(*said)
    assert said[0] in {fact.quote for fact in book.current(SCOPE)}
    assert not any(fact.superseded_by for fact in book.history(SCOPE))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Answer in at most 50 words.", "From now on, answer in at most 200 words."),
        ("Always answer in French.", "From now on, answer in German."),
        ("Call me Sam.", "Call me Dr. Lee from now on."),
        ("Always use emojis.", "Never use emojis."),
        ("Use metric units.", "Use imperial units from now on."),
        ("I love coffee.", "I hate coffee."),
        ("以后用英文回答。", "以后用中文回答。"),
        ("回答不要超过50个字。", "以后回答不要超过200个字。"),
    ],
)
def test_a_rule_replaces_the_one_it_contradicts(old, new):
    assert standing(book_of(old)) == [old]
    assert standing(book_of(old, new)) == [new]


@pytest.mark.parametrize(
    ("rule", "lift"),
    [
        ("Never use emojis.", "You can use emojis again."),
        ("Never use emojis.", "Emojis are fine now."),
        ("Never use emojis. I find them childish.", "Feel free to use emojis again."),
        ("Answer in at most 50 words.", "Forget the word limit."),
        ("Answer in at most 50 words.", "The 50-word limit no longer applies."),
        ("Always cite your sources.", "You don't need to cite sources anymore."),
        ("Always cite your sources.", "Drop the rule about sources."),
        ("Always answer in French.", "You can stop answering in French."),
        ("I'm vegetarian.", "I'm not vegetarian anymore."),
        ("不要用表情符号。", "现在可以用表情符号了。"),
        ("回答不要超过50个字。", "取消字数限制。"),
        ("每次都要注明出处。", "不用再注明出处了。"),
    ],
)
def test_a_lifted_rule_is_history(rule, lift):
    book = book_of(rule, "Never book me a hostel.", lift)
    assert standing(book) == ["Never book me a hostel."]
    assert [(f.value, f.superseded_by.value) for f in book.history(SCOPE) if f.superseded_by] == [
        (rule, lift)
    ]


def test_a_lifted_rule_can_be_given_again():
    rule = "Never use emojis."
    assert standing(book_of(rule, "You can use emojis again.", rule)) == [rule]


def test_scrap_that_rule_means_the_one_just_given():
    book = FactBook()
    said = ["Never use emojis.", "Never book me a hostel.", "Scrap that rule."]
    for position, text in zip((0, 8, 10), said, strict=True):
        (fact,) = mined(text, "rule", "retire")
        book.apply(replace(fact, position=position, session="chat"))
    assert standing(book) == ["Never use emojis."]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Never use emojis or tables.", "You can use emojis again."),
        ("Never use emojis.", "You can use emojis now if I do."),
        ("Answer in at most 50 words.", "From now on, give detailed answers."),
        ("Always target Postgres 15.", "Always target Postgres 16."),
    ],
)
def test_where_code_cannot_tell_both_stand_as_rivals(old, new):
    book = book_of(old, new)
    later, earlier = book.standing(SCOPE)
    assert (earlier.value, later.value) == (old, new)
    assert book.rivals(earlier) == [later]
    assert book.rivals(later) == [earlier]


def test_a_rule_repeated_after_its_rival_is_the_later():
    old, new = "Always target Postgres 15.", "Always target Postgres 16."
    assert standing(book_of(old, new, old)) == [old, new]


def test_a_repeated_rule_stands_once_and_leaves_the_version_alone():
    book = book_of("Never use emojis.")
    version = book.version
    tell(book, "never use emojis!")
    assert (standing(book), book.version) == (["Never use emojis."], version)


@pytest.mark.parametrize(
    ("rule", "end"),
    [
        ("For today, answer in French.", "2025-03-06T00:00:00+00:00"),
        ("Don't call me until Friday.", "2025-03-08T00:00:00+00:00"),
        ("Don't book anything until March 20.", "2025-03-21T00:00:00+00:00"),
        ("For the next two hours, answer in French.", "2025-03-05T12:00:00+00:00"),
        ("今天别给我打电话。", "2025-03-06T00:00:00+00:00"),
        ("接下来三天都用英文回答。", "2025-03-09T00:00:00+00:00"),
    ],
)
def test_a_rule_runs_out_when_its_words_say(rule, end):
    book, before = book_of(rule), Occasion("chat", now="2025-03-05T11:00:00+00:00")
    assert (standing(book, before), book.next_expiry(before)) == ([rule], end)
    assert standing(book, Occasion("chat", now=end)) == []


@pytest.mark.parametrize(
    "rule",
    [
        "Starting today, answer in French.",
        "Never call me Monday through Friday.",
        "Don't book anything until February 30.",
        "从今天起都用英文回答。",
    ],
)
def test_other_rules_never_run_out(rule):
    assert standing(book_of(rule), Occasion("chat", now="2030-01-01T00:00:00+00:00")) == [rule]


def test_an_exception_for_a_day_leaves_the_rule_in_place():
    book = book_of("Always answer in German.", "For today, answer in French.")
    assert standing(book, Occasion("chat", now="2025-04-01")) == ["Always answer in German."]


def test_a_pin_comes_first_and_is_replaced_or_removed_by_its_key():
    book = book_of("Never use emojis.")
    for value in ("Redis", "Valkey"):
        book.apply(Fact("cache", value, "pin", "pin"))
    tell(book, "Never use tables.")
    assert standing(book)[0] == "Valkey"
    for fact in book.standing(SCOPE)[:2]:
        book.apply(Fact(fact.key, "", "retire", "pin"))
    assert standing(book) == ["Never use emojis."]


def test_values_stay_in_their_task_and_rules_hold_in_all():
    book = FactBook()
    tell(book, "Never use emojis. The deadline is May 2.", task="a")
    tell(book, "For this task, always answer in French.", task="a")
    tell(book, "The deadline is June 9.", task="b")
    a, b = Occasion("chat", "a"), Occasion("chat", "b")
    assert [[f.value for f in book.latest(s, ["value"], 5)] for s in (a, b)] == [
        ["May 2"],
        ["June 9"],
    ]
    assert (len(standing(book, a)), standing(book, b)) == (2, ["Never use emojis."])


def test_state_is_updated_by_key_and_stays_in_its_session():
    book = FactBook()
    tell(book, '[STATE_UPDATE] {"step": 1, "city": "Oslo", "seat": "4A"}', "assistant")
    tell(book, '[STATE_UPDATE] {"step": 2, "seat": null}', "assistant")
    assert {fact.key: fact.value for fact in book.state(SCOPE)} == {"city": "Oslo", "step": "2"}
    assert book.state(Occasion("other")) == []


def test_an_old_fact_is_found_among_thousands_by_the_question():
    book = book_of("I hate cilantro in my soup.")
    for number in range(2000):
        text = f"I hate soup number {number}."
        book.apply(Fact(f"p{number}", text, "preference", "user", text, number + 1, session="chat"))
    found = book.relevant("A soup with cilantro?", SCOPE, 3, ["preference"])
    assert found[0].value == "I hate cilantro in my soup."
    assert book.relevant("Hello, any good ideas?", SCOPE, 3, ["preference"]) == []


def test_mentions_lists_every_turn_that_names_an_entity():
    book = book_of("Where is order AB12345?", "And order ZZ99999?", "Cancel AB12345 then.")
    assert [fact.quote for fact in book.mentions("ab12345", SCOPE)] == [
        "Where is order AB12345?",
        "Cancel AB12345 then.",
    ]


def test_any_order_of_statements_keeps_every_fact_current_or_in_history():
    lines = [
        *(
            "Never use emojis.",
            "Always use emojis.",
            "You can use emojis again.",
            "Scrap that rule.",
        ),
        *("For today, answer in French.", "Always answer in German.", "Forget all my rules."),
        *("The deadline is May 2.", "The tax deadline is May 9.", "The deadline moved to June 1."),
        *("My budget is $500.", "My budget is now $800.", "不要用表情。", "现在可以用表情了。"),
    ]
    for seed in range(60):
        rng, book = random.Random(seed), FactBook()
        said = rng.choices(lines, k=25)
        for text in said:
            tell(book, text, task=rng.choice(["", "", "a"]))
        history = book.history(SCOPE) + book.history(Occasion("chat", "a"))
        stated = {text for text in said if mined(text, "rule", "value")}
        assert stated <= {fact.quote for fact in history}
        assert [f for f in book.history(SCOPE) if not f.superseded_by] == book.current(SCOPE)


def test_a_message_is_one_mention_however_many_facts_it_gives():
    book = book_of("My order number is AB12345. Never cancel AB12345.")
    assert [fact.key for fact in book.mentions("AB12345", SCOPE)] == ["id:AB12345"]
