from pathlib import Path

import pytest

from ctxmode import Policy, Session
from ctxmode.inspector import page as writer
from ctxmode.store import prompts as records
from ctxmode.transcripts import read_transcripts
from tests.inspector.conftest import pick, sent

TRIP = Path(__file__).parents[2] / "examples" / "data" / "trip.jsonl"
MARKUP = "</script><!-- <img src=x onerror=alert(1)> <b>{{ 7 * 7 }}</b> &amp; 汤圆"


@pytest.fixture(scope="module")
def trip():
    """A session, and each prompt that it built."""
    session, prompts = Session("trip", policy=Policy(window=1000, reports_kept=25)), []
    for message in read_transcripts(TRIP)[0].messages:
        session.add(message)
        if message["role"] == "user":
            prompts.append(session.assemble())
    return session, prompts


@pytest.mark.parametrize("largest_plain", [0, 10**6], ids=["packed", "plain"])
def test_a_picked_prompt_is_shown_exactly_with_its_account(show, trip, monkeypatch, largest_plain):
    monkeypatch.setattr(writer, "_LARGEST_PLAIN", largest_plain)
    session, prompts = trip
    page = show(session)
    assert sent(page) == prompts[-1].messages
    for number in (8, 14, 21):
        pick(page, number)
        prompt = prompts[number - 1]
        assert sent(page) == prompt.messages
        assert f"{prompt.tokens} of 800 tokens" in page.inner_text("#about")
        assert all(note.reason in page.inner_text("#account") for note in prompt.report.notes[:1])
    page.click("#previous")
    assert sent(page) == prompts[19].messages
    assert "Never text me" in page.inner_text("#sent [data-section=rules]")


def test_a_prompt_that_is_no_longer_kept_has_its_figures_and_names_the_setting(show, trip):
    page = show(trip[0])
    pick(page, 2)
    assert "reports_kept" in page.inner_text("#sent")
    assert f"{trip[1][1].tokens} of 800 tokens" in page.inner_text("#about")


def test_the_chart_is_to_scale_and_a_click_picks_a_prompt(show, trip):
    session, prompts = trip
    page = show(session)

    def box(selector):
        return page.locator(f"#chart {selector}").first.evaluate(
            "node => { const {x, y, width} = node.getBBox(); return {x, y, width}; }"
        )

    floor, budget, stacks = box(".grid"), box(".budget"), box("[data-section=framing]")
    largest = max(prompt.tokens for prompt in prompts)
    assert (floor["y"] - stacks["y"]) / (floor["y"] - budget["y"]) == pytest.approx(
        largest / 800, abs=0.002
    )
    marks = page.get_attribute("#chart .compaction", "d").count("M")
    assert marks == sum(prompt.report.compacted for prompt in prompts) > 0
    page.click("#chart svg", position={"x": floor["x"] + floor["width"] * 11.5 / 32, "y": 100})
    assert sent(page) == prompts[11].messages


def test_the_summary_tree_opens_down_to_the_turns(show, trip):
    page = show(trip[0])
    page.click("[aria-controls=summaries]")
    top = trip[0].summaries()
    assert page.locator("#summaries summary").count() == len(top) and top[0].level > 0
    for depth in range(top[0].level + 1):
        page.locator(f"#summaries {'details ' * (depth + 1)}> summary").first.click()
    assert page.inner_text("#summaries .message .text") == trip[0].messages()[1]["content"]


def test_facts_have_their_history_and_lead_to_their_source(show, trip):
    page = show(trip[0])
    page.click("[aria-controls=facts]")
    page.fill("#fact-filter", "deadline")
    old = page.locator("#fact-list tr", has_text="replaced by 27 March")
    assert old.locator(".value").inner_text() == "3 April"
    old.locator("a").first.click()
    assert "The deadline is 3 April." in page.inner_text("#log .marked .text")
    page.fill("#search", "七星潭")
    assert page.inner_text("#found") == "1 of 64 messages"
    page.click("[aria-controls=facts]")
    page.uncheck("#fact-history")
    assert old.count() == 0


def test_conversation_text_stays_text(show):
    session = Session(MARKUP, user=MARKUP, policy=Policy(window=600))
    session.switch_task(MARKUP)
    session.pin(MARKUP, MARKUP)
    said = f"We decided on {MARKUP} \ud83d \0 \u2028"
    for _ in range(12):
        session.add({"role": "user", "content": said, "name": MARKUP})
        session.add({"role": "assistant", "content": MARKUP})
    session.assemble(MARKUP)
    page = show(session)
    page.click("[aria-controls=summaries]")
    page.locator("#summaries summary").first.click()
    page.wait_for_selector("#summaries details > div")
    for tab in page.get_by_role("tab").all():
        tab.click()
    page.fill("#search", MARKUP)
    assert page.inner_text("#log .text mark") == MARKUP
    assert (page.locator("img").count(), page.locator("script:not([type])").count()) == (0, 1)
    assert page.inner_text("h1") == MARKUP
    for panel in ("#sent", "#profile", "#fact-list", "#log"):
        assert page.locator(panel).evaluate("(node, t) => node.textContent.includes(t)", MARKUP)
    codes = page.locator("#log .text").first.evaluate(
        "n => [...n.textContent].map(c => c.codePointAt(0))"
    )
    assert codes == [*map(ord, said)]


def test_the_theme_follows_the_system_until_it_is_switched(show, trip):
    page = show(trip[0])

    def brightness():
        colours = "[getComputedStyle(document.body)].flatMap(s => [s.backgroundColor, s.color])"
        return [int(colour[4:].split(",")[0]) for colour in page.evaluate(colours)]

    background, ink = light = brightness()
    assert background > 200 and ink < 60
    page.emulate_media(color_scheme="dark")
    background, ink = brightness()
    assert background < 60 and ink > 200
    page.click("#theme")
    assert brightness() == light


def test_a_session_without_prompts_opens_on_its_transcript(show):
    session = Session()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    session.add({"role": "user", "content": [{"type": "text", "text": "Look."}, image]})
    page = show(session)
    assert page.is_visible("#log") and "With: image_url" in page.inner_text("#log")


def test_ten_thousand_turns_make_a_small_page_that_zooms(show):
    session = Session()
    session.add({"role": "user", "content": "Hello"})
    session.assemble()
    session.add([{"role": "assistant", "content": f"Line {n}"} for n in range(3000)])
    # Repeating one prompt's figures takes a moment, and building as many prompts a minute.
    with session._context.writing() as (db, head):
        (first,), tail = records.read(db, head.id), records.tail_of(db, head.id, 1)
        for number in range(2, 10_001):
            size = 6000 if number == 7777 else 100
            figures = first.figures._replace(
                tokens=size, sections={"history": size}, compacted=number in (3003, 7770)
            )
            tail = records.add(
                db, head.id, records.Record(number, figures, first.items), tail, 10_000
            )
    page = show(session)
    assert page.locator("*").count() < 1000
    chart = page.locator("#chart .grid").first.bounding_box()
    x, y = chart["x"] + 0.7777 * chart["width"], chart["y"] - 50
    page.mouse.move(x - 20, y)
    page.mouse.down()
    page.mouse.move(x + 20, y)
    page.mouse.up()
    labels = page.locator("#chart text").all_text_contents()
    assert "7,800" in labels and "10,000" not in labels
    page.click("#unzoom")
    page.mouse.move(chart["x"], y)
    for step in range(-3, 4):
        page.mouse.move(x + step, y)
        if "Prompt 7,777, the largest of" in page.inner_text("#pointed"):
            break
    else:
        pytest.fail("The one large prompt has no bar.")
    for number in (3003, 7770):
        page.mouse.click(chart["x"] + number / 10_000 * chart["width"], chart["y"] + 7)
        assert sent(page) and page.input_value("#number") == str(number)
    page.click("[aria-controls=transcript]")
    page.get_by_text("Show more").click()
    assert page.locator("#log .message").count() == 200
