"""The promises, judged on what a strict server received through each seam."""

import asyncio
import json

import pytest

from ctxmode import Policy, Session, Store
from ctxmode.messages import text_of
from tests.conformance import seams_langchain, seams_llamaindex
from tests.conformance.seam import Setup
from tests.support.prompts import text_tokens
from tests.support.server import ChatServer, Reply

pytestmark = pytest.mark.filterwarnings(
    "ignore::langchain_core._api.deprecation.LangChainDeprecationWarning"
)

SEAMS = [*seams_langchain.SEAMS, *seams_llamaindex.SEAMS]

BUDGET = 1500
POLICY = Policy(window=BUDGET + 500, output_reserve=500, tokenizer="cl100k_base")
RULE = "Never book me on a night flight."
PLACES = ["Oslo", "Lima", "Accra", "Hanoi", "Quito", "Perth", "Tunis", "Sofia", "Cork", "Kyoto"]
QUESTIONS = [f"Hello. {RULE}", *(f"What is there to see in {place}?" for place in PLACES)]
ROUNDS = 30


def cases(seams):
    return [pytest.param(s, mode, id=f"{s.name}-{mode}") for s in seams for mode in s.modes]


def converse(chat, mode, questions, before=lambda question: None):
    """The answers. Sync modes run outside any event loop, as in a script."""

    async def run():
        answers = []
        for question in questions:
            before(question)
            answers.append(await chat.say(mode, question))
        return answers

    if mode.startswith("a"):
        return asyncio.run(run())
    with pytest.raises(StopIteration) as finished:
        run().send(None)
    return finished.value.value


def answer_to(question):
    sights = (f"Street {n} has a market, a museum and a long walk by the water." for n in range(14))
    return f"Answer {QUESTIONS.index(question)}. 这座城市的老城区值得慢慢逛。{' '.join(sights)}"


def logged(setup, role):
    messages = Session(setup.session_id, store=setup.store).messages()
    return [text_of(message) for message in messages if message["role"] == role]


@pytest.mark.parametrize(("seam", "mode"), cases(SEAMS))
def test_a_conversation_that_outgrows_the_window(seam, mode):
    turns = {}

    def respond(request):
        question = next(reversed(turns))
        turns[question].append(request)
        return question if seam.aside(request) else seam.worded(Reply(answer_to(question)))

    with ChatServer(respond) as server:
        setup = Setup(server, POLICY, Store())
        answers = converse(seam.open(setup), mode, QUESTIONS, lambda q: turns.setdefault(q, []))

    expected = [answer_to(question) for question in QUESTIONS]
    assert text_tokens("".join(expected)) > 1.5 * BUDGET
    assert [answer.strip() for answer in answers] == expected
    assert not server.refused
    for question, requests in turns.items():
        assert max(request.tokens for request in requests) <= BUDGET
        assert all(question in request.text for request in requests)
        assert any(RULE in request.text for request in requests)
    assert logged(setup, "user") == QUESTIONS
    for answer, stored in zip(expected, logged(setup, "assistant"), strict=True):
        assert answer in stored


def page(number):
    rows = [{"row": row, "note": f"Cabin {row} has a window and two beds."} for row in range(340)]
    return json.dumps({"receipt": f"PAGE-{number}-OK", "rows": rows})


@pytest.mark.parametrize(("seam", "mode"), cases([seam for seam in SEAMS if seam.tools]))
def test_a_tool_loop_that_outgrows_the_window(seam, mode):
    question, fetched, calls = "Which cabins are free on the ferry to Tallinn?", [], []

    def fetch(number: int) -> str:
        """Fetch a page of cabins."""
        fetched.append(number)
        return page(number)

    def respond(request):
        calls.append((request, len(fetched)))
        more = Reply(calls=[("fetch", {"number": len(fetched) + 1})])
        return seam.worded(more if len(fetched) < ROUNDS else Reply("All of them."))

    with ChatServer(respond) as server:
        setup = Setup(server, POLICY, Store(), tools=[fetch])
        (answer,) = converse(seam.open(setup), mode, [question])

    assert len(page(1)) > 20_000
    assert answer.strip().endswith("All of them.")
    assert not server.refused
    assert [done for _, done in calls] == list(range(ROUNDS + 1))
    for request, done in calls:
        assert request.tokens <= BUDGET
        assert question in request.text
        assert not done or f"PAGE-{done}-OK" in request.text
    transcript = "\n".join(logged(setup, "tool") + logged(setup, "user"))
    assert all(page(number) in transcript for number in fetched)
