"""A server that speaks OpenAI's chat completions."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests

from ctxmode.errors import CtxModeError, InputError
from ctxmode.messages import Message
from ctxmode.usage import prompt_tokens

_CONNECT_SECONDS = 10
_SHOWN_CHARS = 1000
_READ_BYTES = 64
"""Less than one event, so that each is shown as it comes."""


class ServerError(CtxModeError):
    """Its text holds the server's own words, by which an overflow is recognised."""

    def __init__(self, problem: str, status_code: int | None = None) -> None:
        super().__init__(problem)
        self.status_code = status_code


class Reply(NamedTuple):
    text: str
    input_tokens: int
    """By the server's count, or 0 if it gave none."""


@dataclass(frozen=True, repr=False)
class Endpoint:
    base_url: str
    model: str
    key: str
    timeout: float
    _http: requests.Session = field(default_factory=requests.Session)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.base_url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError("--base-url is not like http://localhost:8080/v1.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError("The API key holds a character that cannot be sent in a header.")

    def close(self) -> None:
        self._http.close()

    def complete(self, messages: list[Message], show: Callable[[str], object] = len) -> Reply:
        """`show` is given each piece of the reply as it comes."""
        pieces, used, finished = [], 0, False
        try:
            for chunk in self._chunks(messages):
                if chunk.get("error"):
                    raise self._failure(
                        f"reported {json.dumps(chunk['error'], ensure_ascii=False)}"
                    )
                used = prompt_tokens(chunk) or used
                for choice in chunk["choices"][:1] if chunk.get("choices") else ():
                    finished = finished or bool(choice.get("finish_reason"))
                    said = choice.get("delta") or choice.get("message") or {}
                    if piece := said.get("content") or said.get("refusal"):
                        pieces.append(str(piece))
                        show(pieces[-1])
        except requests.Timeout:
            raise self._failure("did not answer in time; --timeout waits longer") from None
        except requests.exceptions.SSLError:
            raise self._failure("could not be reached securely; check its certificate") from None
        except requests.RequestException:
            raise self._failure("could not be reached, or stopped answering") from None
        except (ValueError, TypeError, AttributeError):
            raise self._failure("did not answer as a chat API does; check --base-url") from None
        if not finished:
            raise self._failure("ended its answer before the reply was finished")
        return Reply("".join(pieces), used)

    def _chunks(self, messages: list[Message]) -> Iterator[Any]:
        body: dict[str, Any] = {"model": self.model, "messages": messages, "stream": True}
        with self._http.post(
            f"{self.base_url.rstrip('/').removesuffix('/chat/completions')}/chat/completions",
            json=body | {"stream_options": {"include_usage": True}},
            auth=self._signed if self.key else None,
            stream=True,
            timeout=(_CONNECT_SECONDS, self.timeout),
        ) as response:
            if not response.ok:
                said = response.content.decode(errors="replace")
                raise self._failure(
                    f"answered {response.status_code}: {said}", response.status_code
                )
            if "event-stream" not in response.headers.get("Content-Type", ""):
                yield json.loads(response.content)
                return
            for line in response.iter_lines(chunk_size=_READ_BYTES):
                name, _, data = line.partition(b":")
                if name == b"data" and data.strip() not in (b"", b"[DONE]"):
                    yield json.loads(data)

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As `auth`, because a header of ours would give way to an entry in ~/.netrc.
        request.headers["Authorization"] = f"Bearer {self.key}"
        return request

    def _failure(self, problem: str, status: int | None = None) -> ServerError:
        host = urlsplit(self.base_url).netloc.rpartition("@")[2]
        # A short key is a placeholder such as "none", and would match ordinary words.
        problem = problem.replace(self.key, "***") if len(self.key) > 8 else problem
        return ServerError(f"The server at {host} {problem[:_SHOWN_CHARS].rstrip()}.", status)
