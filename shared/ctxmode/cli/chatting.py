"""`ctxmode chat`."""

import os
import sys
from contextlib import closing, suppress
from importlib import import_module

import click

from ctxmode.assembly.rendering import counted, printable
from ctxmode.assembly.report import Prompt
from ctxmode.bridge import Host
from ctxmode.cli import stores, terminal
from ctxmode.cli.endpoint import Endpoint, Reply
from ctxmode.cli.looking import print_facts
from ctxmode.cli.policies import Choice, policy_options
from ctxmode.errors import CtxModeError, InputError
from ctxmode.facts import StateFilter
from ctxmode.session import Session

_COMMANDS = (
    "/report shows the last prompt, /why TEXT follows a text, /facts lists them, /quit ends."
)


@click.command(short_help="Chat with any OpenAI-compatible server, and resume later.")
@click.argument("store")
@click.argument("session")
@click.option(
    "--base-url",
    required=True,
    envvar="OPENAI_BASE_URL",
    show_envvar=True,
    metavar="URL",
    help="Such as http://localhost:8080/v1.",
)
@click.option("-m", "--model", required=True, metavar="NAME", help="As the server calls it.")
@click.option(
    "--key-env",
    metavar="NAME",
    help="The environment variable with the API key. By default OPENAI_API_KEY, if it is set.",
)
@click.option("--system", metavar="TEXT", help="The system prompt, from now on.")
@click.option("--user", help="Whose session it is. A user's sessions share facts and recall.")
@click.option("--model-summaries", is_flag=True, help="Have the model write the summaries too.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=300,
    metavar="SECONDS",
    help="How long the server may stay silent. 300 by default.",
)
@policy_options
def chat(
    store: str,
    session: str,
    base_url: str,
    model: str,
    key_env: str | None,
    system: str | None,
    user: str | None,
    model_summaries: bool,
    timeout: float,
    choice: Choice,
) -> None:
    """Chat in SESSION, a message a line. The same command resumes it, under the same policy.

    A prompt that the server finds too long is made smaller and sent again. Type /help for the
    commands that show what the model was sent.

    \b
      ctxmode chat chats.db trip --base-url http://localhost:8080/v1 -m qwen --window 8192
    """
    if key_env and key_env not in os.environ:
        # Its value is not repeated: someone may have given the key itself.
        raise InputError("--key-env does not name an environment variable that is set.")
    key = os.environ.get(key_env or "OPENAI_API_KEY", "").strip()
    endpoint = Endpoint(base_url, model, key, timeout)
    database = stores.opened(store, create=True)
    with (
        closing(endpoint),
        database.session(
            session,
            policy=choice.policy(stores.last_settings(database, session)),
            **({} if user is None else {"user": user}),
            llm=(lambda messages: endpoint.complete(messages).text) if model_summaries else None,
        ) as conversation,
    ):
        _Chat(conversation, endpoint).run(system)


class _Chat:
    def __init__(self, session: Session, endpoint: Endpoint) -> None:
        self._session = session
        self._endpoint = endpoint
        self._typing = sys.stdin.isatty()
        self._last: Prompt | None = None

    def run(self, system: str | None) -> None:
        earlier = self._session.messages()
        systems = [message["content"] for message in earlier if message["role"] == "system"]
        if system and systems[-1:] != [system]:
            self._session.add({"role": "system", "content": system})
        if earlier:
            terminal.say(f"Resuming after {counted(len(earlier), 'message')}.", aside=True)
        if self._typing:
            terminal.say(_COMMANDS, aside=True)
            with suppress(ImportError):
                import_module("readline")  # Gives `input` line editing, where there is one.
        while (line := self._read()) is not None and line.strip() not in ("/quit", "/exit"):
            try:
                self._obey(line)
            except CtxModeError as error:
                if not self._typing:
                    raise
                terminal.say(f"Error: {error}", aside=True)

    def _read(self) -> str | None:
        try:
            return input("> " if self._typing else "")
        except EOFError:
            return None
        except UnicodeDecodeError:
            raise InputError(f"The input is not {sys.stdin.encoding} text.") from None

    def _obey(self, line: str) -> None:
        match line.split(maxsplit=1):
            case []:
                pass
            case ["/help"] | ["/why"]:
                terminal.say(_COMMANDS)
            case ["/report"]:
                terminal.say(str(self._last.report) if self._last else "Nothing has been sent yet.")
            case ["/facts"]:
                print_facts(self._session.facts(), self._session.id)
            case ["/why", text]:
                terminal.say(str(self._session.why(text)))
            case _:
                self._session.add({"role": "user", "content": line})
                self._last, reply = Host(self._session).send(self._send)
                self._session.add({"role": "assistant", "content": reply.text})
                self._session.record_usage(self._last, max(reply.input_tokens, 0))

    def _send(self, prompt: Prompt) -> Reply:
        state, pieces = StateFilter(), []

        def show(piece: str) -> None:
            pieces.append(piece)
            click.echo(printable(state.feed(piece)), nl=False)

        try:
            return self._endpoint.complete(prompt.messages, show)
        except KeyboardInterrupt:
            # Ctrl-C stops a reply that goes on too long. What was shown of it is kept.
            if not pieces:
                raise
            return Reply("".join(pieces), 0)
        finally:
            if pieces:
                terminal.say(state.close())
