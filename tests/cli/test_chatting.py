import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.server import ChatServer, Refusal

KEY = "sk-test-0123456789"
STORY = "".join(f"Cloud {n} drifted past the hills, and {'on and ' * 15}on.\n" for n in range(25))


def chat(url, *options):
    return "chat", "chats.db", "talk", "--base-url", url, "--model", "test-model", *options


def transcript(ctxmode):
    saved = json.loads(ctxmode("export", "chats.db", "talk", "--transcript"))
    return [(message["role"], message["content"]) for message in saved["messages"]]


@contextmanager
def answering(body, kind="application/json"):
    """A server with one answer. Yields its URL, and the Authorization headers that it gets."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append(self.headers["Authorization"])
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", keys
        finally:
            server.shutdown()


def test_a_chat_resumes_with_its_rules_its_system_prompt_and_its_policy(ctxmode):
    with ChatServer(lambda request: "好的。") as server:
        options = "--system", "Be brief."
        first = ctxmode(*chat(server.url, *options, "-w", 600), input="Never text me.\n\n")
        assert first == "好的。\n"
        assert (
            "Resuming after 3 messages"
            in ctxmode.run(*chat(server.url, *options), input=STORY).stderr
        )
    assert not server.refused and max(request.tokens for request in server.requests) <= 480
    assert "Never text me." in server.requests[-1].text
    said = transcript(ctxmode)
    assert said[:3] == [
        ("system", "Be brief."),
        ("user", "Never text me."),
        ("assistant", "好的。"),
    ]
    assert len(said) == 53


def test_a_window_that_is_set_too_large_is_learned_from_the_server(ctxmode):
    with ChatServer(window=600, provider="llama.cpp") as server:
        printed = ctxmode(*chat(server.url, "-w", 8000), input=STORY)
    assert printed == "Noted.\n" * 25
    assert len(server.refused) == 1


def test_the_servers_higher_count_is_allowed_for(ctxmode):
    with ChatServer(inflation=1.5) as server:
        printed = ctxmode(*chat(server.url, "-w", 1000), input=f"{STORY}/report\n")
    assert "held back for the provider's count" in printed


def test_commands_are_not_sent_and_replies_are_shown_as_text(ctxmode):
    reply = 'Done.\x1b[2J [STATE_UPDATE] {"step": 2}'
    with ChatServer(lambda request: reply) as server:
        typed = "Never text me.\n/why text me\n/facts\n/quit\nUnsent\n"
        printed = ctxmode(*chat(server.url), input=typed, color=True)
    assert printed.splitlines()[0].strip() == "Done.\\x1b[2J"
    assert '"text me" was sent' in printed and "\nstate " in printed
    assert transcript(ctxmode) == [("user", "Never text me."), ("assistant", reply)]


def test_the_model_can_be_asked_for_the_summaries(ctxmode):
    with ChatServer() as server:
        ctxmode(*chat(server.url, "-w", 1000, "--model-summaries"), input=STORY)
    assert len(server.requests) > 25


def test_a_refusal_is_an_error_and_the_question_is_kept(ctxmode):
    def respond(request):
        raise Refusal(f"Incorrect API key {KEY}", status=401)

    with ChatServer(respond) as server:
        error = ctxmode.error(*chat(server.url), input="Hello\n", env={"OPENAI_API_KEY": KEY})
    assert "answered 401" in error and "Incorrect API key ***" in error
    assert len(server.requests) == 1 and transcript(ctxmode) == [("user", "Hello")]


def test_the_key_comes_from_the_environment_and_a_reply_need_not_be_streamed(ctxmode):
    body = json.dumps({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]})
    with answering(body) as (url, keys):
        assert ctxmode(*chat(url), input="Hello\n") == "Hi.\n"
        ctxmode(*chat(url, "--key-env", "MINE"), input="Hello\n", env={"MINE": f"{KEY}\n"})
        assert KEY not in ctxmode.error(*chat(url, "--key-env", KEY))
    assert keys == [None, f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("<html>Sign in</html>", "text/html", "did not answer as a chat API does"),
        ("[1]", "application/json", "did not answer as a chat API does"),
        ('data: {"error": "out of memory"}\n\n', "text/event-stream", "out of memory"),
        ('data: {"choices": [{"delta": {"content": "Ha"}}]}\n\n', "text/event-stream", "before"),
    ],
)
def test_an_answer_that_is_no_whole_reply_is_not_stored(ctxmode, body, kind, words):
    with answering(body, kind) as (url, _):
        assert words in ctxmode.error(*chat(url), input="Hello\n")
    assert transcript(ctxmode) == [("user", "Hello")]


def test_a_server_that_stays_silent_is_given_up_on(ctxmode):
    over = threading.Event()
    with ChatServer(lambda request: str(over.wait(10))) as server:
        error = ctxmode.error(*chat(server.url, "--timeout", 0.1), input="Hello\n")
        over.set()
    assert "did not answer in time" in error


def test_no_server_is_assumed(ctxmode):
    assert "--base-url" in ctxmode.error("chat", "chats.db", "talk", "-m", "any", code=2)
    assert "--base-url is not like" in ctxmode.error(*chat("no scheme"))
