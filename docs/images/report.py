"""Makes report.png from real report pages. Run it from the repository's root; it needs Chromium."""

import base64
import json
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from ctxmode import Policy, Session, Store
from ctxmode.inspector import page_of
from ctxmode.transcripts import read_transcripts

HERE = Path(__file__).parent
STYLE = """
body { display: grid; grid-template-columns: auto auto; gap: 20px 30px; margin: 20px 24px;
       font: 14px "Liberation Sans", sans-serif; }
h3 { margin: 0 0 8px; }
"""
TOWNS = ["Taipei", "Yilan", "Hualien", "Taitung", "Kaohsiung", "Tainan", "Chiayi", "Taichung"]


def play(session, messages, system):
    for message in messages:
        if message["role"] == "assistant":
            session.assemble(system=system)
        session.add(message)


def call(name, result, said=None, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    yield {"role": "assistant", "content": said, "tool_calls": [{"id": "1", "function": function}]}
    yield {"role": "tool", "tool_call_id": "1", "content": result}


def booking():
    yield {"role": "user", "content": "Book a step-free hotel in each of our eight towns."}
    for number, town in enumerate(TOWNS):
        hotels = [{"id": f"H{number}{n:02}", "lift": n == 4, "price": 60 + n} for n in range(14)]
        yield from call("search_hotels", json.dumps(hotels), town=town)
        booked = json.dumps({"confirmation": f"TW-{48213 + 977 * number}"})
        outcome = "Error: no rooms left on that date." if town == "Yilan" else booked
        yield from call("book_hotel", outcome, hotel=f"H{number}04")
    yield {"role": "assistant", "content": "Seven are booked. Yilan is full."}


def sessions():
    options = {"store": Store(), "user": "ana", "policy": Policy(window=2000, output_reserve=200)}
    Session("trip", **options).add(read_transcripts("examples/data/trip.jsonl")[0].messages)
    dinner, agent = Session("dinner", **options), Session("booking", **options)
    said = [("user", "What could I cook tonight?"), ("assistant", "A tomato and egg stir-fry.")]
    play(dinner, [{"role": role, "content": text} for role, text in said], "You are a cook.")
    play(agent, booking(), "You book hotels.")
    return dinner, agent


def main():
    dinner, agent = sessions()
    ledger = "#sent > :has([data-section=ledger])"
    shots = [
        (
            "The user's profile and rules, with their reach and source",
            dinner,
            "profile",
            "#profile",
        ),
        ("Her new conversation is sent only what still applies", dinner, "prompt", "#sent"),
        ("An agent's run stays within its budget", agent, "prompt", "#tokens"),
        ("A ledger stands in for the rounds that no longer fit", agent, "prompt", ledger),
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        parts = []
        for caption, session, tab, selector in shots:
            page.goto("about:blank")
            page.set_viewport_size({"width": 660 if "sent" in selector else 920, "height": 600})
            page.set_content(page_of(session))
            page.wait_for_selector("body:not([aria-busy])")
            page.click(f"#{tab}-tab")
            picture = base64.b64encode(page.locator(selector).screenshot()).decode()
            parts.append(
                f'<div><h3>{caption}</h3><img src="data:image/png;base64,{picture}"></div>'
            )
        page.goto("about:blank")
        page.set_viewport_size({"width": 1590, "height": 600})
        page.set_content(f"<style>{STYLE}</style>{''.join(parts)}")
        page.screenshot(path=HERE / "report.png", full_page=True)


if __name__ == "__main__":
    main()
