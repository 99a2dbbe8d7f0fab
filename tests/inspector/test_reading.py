"""Looking into a forgotten fact, in English and in Chinese, by mouse and by keyboard."""

from typing import NamedTuple

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.inspector import page_of
from tests.inspector.conftest import is_on_screen, pick, settled
from tests.support.chats import assistant, calling, result, user


class Words(NamedTuple):
    profile: str
    rule: str
    private: str
    name: str
    key: str
    typed: str
    marked: str
    question: str
    chat: str
    write: str
    drafts: tuple[str, str]
    revise: str
    changed: str


ENGLISH = Words(
    "I'm allergic to peanuts.",
    "From now on, always answer in short sentences.",
    "The spare tyre is behind the mauve cupboard.",
    "Wilhelmina",
    "Grandma’s key lies under the blue flowerpot.",
    "grandma's KEY",
    "Grandma’s key",
    "What did I ask you earlier about cloud 17?",
    "Did cloud {} drift past the hills?",
    "Write an email to my landlord about the broken heater.",
    tuple(
        f"Dear landlord, the heater in my flat has been broken since Monday. {last}"
        for last in ("Please send a plumber soon.", "Please send a plumber by Friday.")
    ),
    "Make it firmer, and rewrite the last sentence.",
    "Please send a plumber by Friday.",
)
CHINESE = Words(
    "我对花生过敏。",
    "以后请一直用短句回答。",
    "备用轮胎漏气了。",
    "王小明",
    "奶奶的“钥匙”，压在蓝色花盆下面。",
    '"钥匙",压在',
    "“钥匙”，压在",
    "我之前问第17朵云的时候说了什么？",
    "第{}朵云飘过山头了吗？",
    "帮我写一封邮件给房东，说暖气坏了。",
    tuple(
        f"房东您好，我住的公寓暖气从周一开始就坏了，晚上非常冷。{last}"
        for last in ("请尽快安排师傅上门。", "请务必在周五前安排师傅上门。")
    ),
    "改得强硬一点。",
    "请务必在周五前安排师傅上门。",
)
POLICY = Policy(window=1300, output_reserve=100)


def play(session, *messages):
    for message in messages:
        if message["role"] == "assistant":
            session.assemble()
        session.add(message)


@pytest.fixture(scope="module", params=[ENGLISH, CHINESE], ids=["en", "zh"])
def words(request):
    return request.param


@pytest.fixture(scope="module")
def session(words):
    store, fine = Store(), assistant("OK.")
    Session("earlier", store=store, user="ana").add(
        user(words.profile), fine, user(words.private), fine
    )
    session = Session("chat", store=store, user="ana", policy=POLICY)
    play(session, user(words.rule), fine, user(words.write), assistant(words.drafts[0]))
    play(session, user(words.revise), assistant(words.drafts[1]))
    for number in range(120):
        said = user(words.key, name=words.name) if number == 70 else user(words.chat.format(number))
        play(session, said, fine)
    play(session, user(words.question), fine)
    return session


@pytest.fixture(scope="module")
def run(words):
    session = Session(
        "run", policy=POLICY.replace(window=2000, language="zh" if words is CHINESE else "en")
    )
    session.add(user(words.write))
    for number in range(25):
        rows = "\n".join(words.chat.format(number * 100 + row) for row in range(25))
        call = calling(f"c{number}", name="run", arguments={"command": f"make part{number}"})
        play(session, call, result(f"c{number}", rows if number != 3 else "Error: no rule part3"))
    # The short result keeps this round in the prompt, and the long one beside it is folded.
    long = "\n".join(map(words.chat.format, range(900)))
    both = calling("long", name="cat")["tool_calls"] + calling("short", name="pwd")["tool_calls"]
    session.add(assistant(None, tool_calls=both), result("long", long), result("short", "/src"))
    session.add(calling("last", name="ls"), result("last", "out"))
    session.assemble()
    return session


def open_tab(page, name):
    page.click(f"#{name}-tab")
    return settled(page)


def test_the_profile_and_rules_have_their_reach_and_source(show, session, words):
    page = open_tab(show(session), "profile")
    profile, rules = page.locator("#profile table").all()
    row = profile.locator("tr", has_text=words.profile).inner_text()
    assert "every conversation" in row and "message 0 of earlier" in row
    rules.locator("tr", has_text=words.rule).get_by_role("link").click()
    assert page.inner_text("#log .marked .text") == words.rule


def test_of_other_conversations_the_page_holds_only_what_a_prompt_did(show, session, words):
    assert "only what these prompts held" in show(session).inner_text("#holds")
    assert words.private not in str([session.past_prompt(n).messages for n in range(1, 125)])
    assert words.rule in page_of(session) and words.private not in page_of(session)


def test_a_fact_of_another_conversation_that_no_prompt_had_room_for_is_not_on_the_page():
    old = Session("old", user="ana")
    for number in range(80):
        old.pin(f"door {number}", f"shade-{number}-of ochre")
    new = Session("new", store=old.store, user="ana", policy=POLICY.replace(window=600))
    new.add(user("Hello?"))
    sent, page = str(new.assemble().messages), page_of(new)
    shades = [f"shade-{number}-of" for number in range(80)]
    assert [one in page for one in shades] == [one in sent for one in shades] != [True] * 80


def test_the_versions_of_a_draft_show_what_changed(show, session, words):
    page = open_tab(show(session), "drafts")
    page.wait_for_selector("#drafts .text")
    assert page.locator("#drafts .text").all_inner_texts() == list(words.drafts)
    assert page.locator("#drafts mark").all_inner_texts() == [words.changed]


def test_the_cached_prefix_ends_where_a_prompt_parts_from_the_one_before(show, session):
    page = show(session)
    before, prompt = (session.past_prompt(number).messages for number in (5, 6))
    same = next(n for n in range(99) if prompt[n : n + 1] != before[n : n + 1])
    pick(page, 6)
    assert page.locator("#sent > *").nth(same).inner_text().startswith("The cached prefix ends")


def test_every_link_to_a_message_lands_on_it(show, session):
    page = show(session)
    links = page.locator("#prompt a:text-matches('^message \\\\d+$')")
    assert links.count() > 10
    for number in (0, links.count() // 2, links.count() - 1):
        position = links.nth(number).inner_text().split()[1]
        links.nth(number).scroll_into_view_if_needed()
        scrolled = page.evaluate("scrollY")
        links.nth(number).press("Enter")
        marked = settled(page).locator("#log .marked")
        assert marked.locator("b").inner_text().split()[0] == position and is_on_screen(marked)
        page.go_back()
        page.wait_for_selector("#prompt")
        assert settled(page).evaluate("scrollY") == scrolled


def test_a_search_has_no_earlier_limit_marks_its_match_and_leads_to_its_place(show, session, words):
    page = open_tab(show(session), "transcript")
    page.fill("#position", "240")
    page.press("#position", "Enter")
    for typed, marked in [(words.name.lower(), words.name), (words.typed, words.marked)]:
        page.fill("#search", typed)
        assert page.locator("#log mark").all_inner_texts() == [marked]
    page.get_by_text("Show in place").click()
    around = settled(page).locator("#log .message:has(+ .marked), #log .marked + .message")
    assert [text.split()[0] for text in around.all_inner_texts()] == ["145", "147"]
    page.go_back()
    assert settled(page).input_value("#search") == words.typed


def test_reloading_keeps_the_place(show, session):
    page = show(session)
    pick(page, 60)
    page.mouse.wheel(0, 700)
    page.wait_for_function("() => history.state?.scroll === 700")
    page.reload()
    assert settled(page).input_value("#number") == "60" and page.evaluate("scrollY") == 700


def test_what_was_sent_is_not_listed_as_left_out_and_a_section_has_one_colour(show, session):
    page = show(session)
    assert "apart from what is quoted of" in page.inner_text("#account")
    colours = """nodes => nodes.map(n =>
        [n.dataset.section, getComputedStyle(n).getPropertyValue("--colour")])"""
    pairs = {*map(tuple, page.locator("[data-section]").evaluate_all(colours))}
    assert len(pairs) == len({name for name, _ in pairs}) == len({colour for _, colour in pairs})
    shown = {*page.locator("#sent .text").evaluate_all("ns => ns.map(n => n.dataset.section)")}
    assert {"rules", "excerpts"} <= shown <= session.past_prompt().report.sections.keys()


def test_the_keyboard_alone_goes_from_the_chart_to_a_message_and_back(show, session, words):
    page = show(session)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            settled(page)
        return page.evaluate("document.activeElement.id || document.activeElement.innerText")

    assert press("Tab", "Tab", "Home", "PageDown") == "chart"
    assert "compacted" in page.inner_text("#about")
    press("End", "ArrowLeft", "+")
    assert page.input_value("#number") == "123" and page.is_visible("#unzoom")
    assert press("-", "Tab", "ArrowLeft") == "transcript-tab"
    assert press("Tab") == "search"
    page.keyboard.type(words.typed)
    assert words.key in press("Tab", "Tab", "Enter")
    assert press("Tab", "Enter") == "number" and page.input_value("#number") == "74"
    page.go_back()
    assert is_on_screen(settled(page).locator("#log .marked"))


def test_an_agents_ledger_and_folded_results_lead_to_their_messages(show, run):
    page = show(run)
    for section in ("ledger", "tool loop"):
        link = page.locator(f"#sent [data-section='{section}'] a").last
        position = link.inner_text()
        link.click()
        assert settled(page).inner_text("#log .marked b") == f"{position} tool"
        open_tab(page, "prompt")
    failed = open_tab(page, "ledger").locator("#ledger tr", has_text="Failed")
    failed.get_by_text("its result").click()
    assert settled(page).inner_text("#log .marked .text") == "Error: no rule part3"


def test_nothing_runs_off_a_window_that_is_made_narrow(show, session, run):
    width = 320
    for page in map(show, (session, run)):
        page.set_viewport_size({"width": width, "height": 800})
        for tab in page.get_by_role("tab").all():
            tab.click()
            assert settled(page).evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#chart svg").bounding_box()["width"] < width
        page.set_viewport_size({"width": 1200, "height": 800})
