"""The text of the tools with which an agent looks into its own past."""

from dataclasses import dataclass

from ctxmode.assembly import excerpt_lines
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.sections import quoted, section
from ctxmode.errors import InputError
from ctxmode.languages import detect, load
from ctxmode.recall.passages import searchable
from ctxmode.runtime import recalling
from ctxmode.runtime.threads import twin
from ctxmode.session import Session

_HITS = 8
_SHARE = 0.25


def tool_description(name: str, language: str = "en") -> str:
    """For `search_memory` or `expand_message`."""
    return str(load("en" if language == "auto" else language, "labels")["tools"][name])


@dataclass(frozen=True)
class MemoryTools:
    """Bound to one session. No argument reaches beyond its user, and a result fits a prompt."""

    session: Session

    def search_memory(self, query: str) -> str:
        builder = self._builder(query)
        lines: list[str] = []
        room = self._room
        for hit in self.session.search(recalling.gist(query), _HITS):
            place = {"position": hit.position, "session": hit.session, "date": hit.time[:10]}
            words = builder.words(
                "tools", "here" if hit.session == self.session.id else "elsewhere"
            )
            line = f"{quoted(words.format(**place))}\n{excerpt_lines.line([hit], builder)}"
            room -= builder.counter.text(line)
            if room >= 0 or not lines:
                lines.append(line)
        return section("excerpts", lines, builder).text or builder.words("tools", "nothing")

    def expand_message(self, position: int, offset: int = 0, session: str | None = None) -> str:
        try:
            found = recalling.expand(
                self.session._context, position, None, session or self.session.id
            )
        except InputError:
            found = []
        text = "".join(map(searchable, found))[max(offset, 0) :]
        builder, size = self._builder(text[:500]), 8 * self._room
        while size > 50 and builder.counter.text(text[:size]) > self._room:
            size = min(size, len(text)) * 3 // 4
        if not text:
            return builder.words("tools", "nothing")
        lines = ["- " + quoted(text[:size])]
        if len(text) > size:
            lines.append(builder.words("tools", "more").format(offset=max(offset, 0) + size))
        return section("excerpts", lines, builder).text

    asearch_memory = twin(search_memory)
    aexpand_message = twin(expand_message)

    @property
    def _room(self) -> int:
        return min(int(_SHARE * self.session.policy.budget), 4000)

    def _builder(self, text: str) -> PartBuilder:
        policy = self.session.policy
        language = detect(text) if policy.language == "auto" else policy.language
        return PartBuilder(policy, self.session._context.counter, language)
