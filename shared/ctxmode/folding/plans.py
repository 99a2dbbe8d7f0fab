"""Reading an agent's plan out of a call or a reply, one step a line and word for word."""

import re
from typing import Any

from ctxmode.folding.vocabulary import pattern

_WORDING = ("content", "title", "subject", "step", "task", "text", "description", "name", "item")
_STATE = ("status", "state", "done", "completed")
_ID = ("id", "taskId", "task_id", "todo_id")
_LISTED = re.compile(r"\s{0,8}(?:[-*•]\s|\d{1,2}[.)、]|\[.\])")
_CHECKED = re.compile(r"\s{0,8}(?:[-*]|\d{1,2}\.)?\s?\[[ xX✓~>-]\]")
_STEP = re.compile(r"(?:#(\S+) )?(?:\[([^\]]*)\] )?(.*)", re.S)
_NEW_ID = re.compile(r"""(?:#|\bid["']?:? ?["']?)(\w+)""", re.I)
_LONGEST = 20_000


def has_steps(arguments: dict[str, Any]) -> bool:
    """Whether the arguments hold a list of things to do, each with its state."""
    return any(
        pattern("steps_name").search(key)
        and isinstance(value, list)
        and value
        and all(isinstance(step, dict) and _first(step, _WORDING) for step in value)
        and all(pattern("step_state").fullmatch(_first(step, _STATE[:2])) for step in value)
        for key, value in arguments.items()
    )


def whole_plan(arguments: dict[str, Any]) -> str | None:
    """The plan that a planning tool was given, if it was given a whole one."""
    for value in arguments.values():
        if isinstance(value, list) and any(_line(step) for step in value):
            return "\n".join(filter(None, map(_line, value)))[:_LONGEST]
    for key, value in arguments.items():
        if value == [] and pattern("plan_name").search(key):
            return ""
        if isinstance(value, str) and key != "description" and "\n" in value.strip():
            return value.strip()[:_LONGEST]
    return None


def revised(plan: str, arguments: dict[str, Any], result: str) -> str:
    """The plan after a call that gives all of it, or adds or updates some of its steps."""
    if (whole := whole_plan(arguments)) is not None and not arguments.get("merge"):
        return whole
    steps = next((v for v in arguments.values() if isinstance(v, list) and v), [arguments])
    lines = plan.splitlines()
    for step in (step for step in steps if isinstance(step, dict)):
        if not _first(step, _ID) and (given := _NEW_ID.search(result[:200])):
            step = step | {"id": given[1]}
        mark = f"#{_first(step, _ID)} "
        at = next((i for i, line in enumerate(lines) if line.startswith(mark)), None)
        if at is not None and (old := _STEP.fullmatch(lines[at])):
            said = _first(step, _WORDING) or old[3]
            state = _first(step, _STATE) or old[2] or ""
            lines[at] = _line({"id": old[1], "content": said, "status": state})
        elif _first(step, _WORDING):
            lines.append(_line(step))
    return "\n".join(lines)[-_LONGEST:]


def plan_in(reply: str) -> str | None:
    """A checklist in a reply, or a list under a line that calls it a plan."""
    lines = reply[:_LONGEST].splitlines()
    if len(checked := [line for line in lines if _CHECKED.match(line)]) > 1:
        return "\n".join(checked)
    for at, line in enumerate(lines):
        if pattern("plan_heading").search(line[-80:]):
            steps: list[str] = []
            for below in filter(str.strip, lines[at + 1 : at + 60]):
                if not (_LISTED.match(below) or (steps and below[0].isspace())):
                    break
                steps.append(below)
            if len(steps) > 1:
                return "\n".join(steps)
    return None


def _line(step: Any) -> str:
    if not isinstance(step, dict):
        return step if isinstance(step, str) else ""
    if not (said := _first(step, _WORDING)):
        return ""
    id_, state = _first(step, _ID), _first(step, _STATE)
    return f"{id_ and f'#{id_} '}{state and f'[{state}] '}{said}"


def _first(step: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if isinstance(value := step.get(key), bool):
            return "x" if value else " "
        if isinstance(value, str | int) and value != "":
            return str(value)
    return ""
