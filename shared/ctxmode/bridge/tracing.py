"""What both frameworks' tracing is told of a turn."""

from typing import Any

from ctxmode.assembly.report import Prompt
from ctxmode.messages import text_of
from ctxmode.session import Session


def trace_of(session: Session, prompt: Prompt, *, text: bool = False) -> dict[str, Any]:
    """JSON-ready. Traces often go to a third party, so nobody's words are in it without `text`."""
    report = prompt.report
    asked = [source for source in prompt.sources if source and source["role"] == "user"]
    question = text_of(asked[-1]) if asked else ""
    recent = set(report.positions)
    learned = [
        fact
        for fact in session.facts()
        if fact.session == session.id and fact.position in recent
        if fact.quote and fact.quote in question
    ]
    trace: dict[str, Any] = {
        "session": session.id,
        "user": session.user,
        "tokens": report.tokens,
        "budget": report.budget,
        "sections": dict(report.sections),
        "compacted": report.compacted,
        "facts_shown": len(report.facts),
        "recalled": [
            {"session": name, "position": position, "score": score}
            for name, position, score, *_ in report.excerpts
        ],
        "learned": [
            {"id": fact.id, "kind": fact.kind, "reach": fact.reach, "position": fact.position}
            | ({"text": fact.value} if text else {})
            for fact in learned
        ],
        "dropped": [
            {"action": note.action, "start": note.start, "end": note.end, "setting": note.setting}
            | ({"subject": note.subject, "reason": note.reason} if text else {})
            for note in report.notes
            if note.action in ("left out", "folded", "clipped", "summarised")
        ],
    }
    return trace | ({"messages": prompt.messages} if text else {})
