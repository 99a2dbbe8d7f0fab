"""The answer to "why did the model not know this?"."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, get_args

from ctxmode.assembly.rendering import one_line, text_table

Stage = Literal["stored", "anchored", "summarised", "recalled"]
Verdict = Literal[
    "sent",
    "superseded",
    "cut",
    "not recalled",
    "no prompt",
    "other task",
    "set aside",
    "not stored",
]
"""Of a text that stands in several places, the verdict that comes first here is given."""

_HEADLINES: dict[Verdict, str] = {
    "sent": "was sent in prompt {}",
    "superseded": "is stored, but no longer holds",
    "cut": "is stored, but was cut from prompt {}",
    "not recalled": "is stored, but was not recalled for prompt {}",
    "no prompt": "is stored, but there is no prompt to check",
    "other task": "is stored, but in another task",
    "set aside": "is stored, but only on a branch that was set aside",
    "not stored": "is not stored",
}
_SHOWN_A_STAGE = 4


class Fate(NamedTuple):
    """What became of the text in one of its places."""

    verdict: Verdict
    reason: str
    setting: str = ""

    @property
    def rank(self) -> int:
        return get_args(Verdict).index(self.verdict)


@dataclass(frozen=True)
class Finding:
    """One place where the text stands, or one thing that recall made of it."""

    stage: Stage
    detail: str
    session: str
    position: int | None = None
    score: float | None = None
    """Recall's score, where 1 is that of the best passage for the same question."""


@dataclass(frozen=True, repr=False)
class Explanation:
    """What became of a text in one of a session's prompts. Print it to read it."""

    text: str
    verdict: Verdict
    reason: str
    setting: str
    """What would change the verdict: a policy setting or an argument of `Session`."""
    value: Any
    """The value that the prompt's policy had for that setting."""
    prompt: int | None
    """The number of the prompt, if it is kept."""
    sections: list[str]
    """The sections of that prompt that hold the text."""
    findings: list[Finding]

    @property
    def stored(self) -> bool:
        return bool(self.findings)

    @property
    def sent(self) -> bool:
        return self.verdict == "sent"

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return asdict(self) | {"stored": self.stored, "sent": self.sent}

    def __repr__(self) -> str:
        return f"<Explanation: {self._headline()}>"

    def __str__(self) -> str:
        lines = [f"{self._headline()}: {one_line(self.reason, 500)}."]
        if self.setting:
            now = "" if self.value is None else f" (it was {one_line(str(self.value), 60)})"
            lines.append(f"Setting to change: {self.setting}{now}.")
        if self.findings:
            lines += ["", text_table([row for s in get_args(Stage) for row in self._rows(s)])]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _headline(self) -> str:
        return f'"{one_line(self.text, 60)}" {_HEADLINES[self.verdict].format(self.prompt)}'

    def _rows(self, stage: Stage) -> list[tuple[str, str]]:
        details = [finding.detail for finding in self.findings if finding.stage == stage] or ["no"]
        if len(details) > _SHOWN_A_STAGE + 1:
            details[_SHOWN_A_STAGE:] = [f"and {len(details) - _SHOWN_A_STAGE:,} more"]
        return [("" if number else stage, detail) for number, detail in enumerate(details)]
