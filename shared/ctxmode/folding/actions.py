"""What a tool call did, told from the words of its name, its arguments and its result."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ctxmode.folding import plans, shell
from ctxmode.folding.clipping import opening
from ctxmode.folding.failures import failure_of
from ctxmode.folding.vocabulary import pattern, verbs_in, words_of
from ctxmode.policy import Policy
from ctxmode.text.ends import ends

Kind = Literal["read", "search", "change", "run", "plan", "note"]

_CALL_CHARS = 320
_SCRIPT_CHARS = 180
_VALUE_CHARS = 60
_PATH_CHARS = 300
_COMMAND_KEYS = ("command", "cmd", "commands", "script", "code", "input")
_WHOLE_KEYS = ("content", "contents", "file_text")
_VERB_KEYS = ("command", "action", "operation", "op", "method")
_PATH = re.compile(r"\S*/\S*|\S*\.[A-Za-z]\w{0,9}")
_GIT_REPORT = re.compile(r"\bgit (?:status|diff)\b")
# A comparison with another commit shows changes that are not the agent's.
_REVISION = re.compile(r"[~^]|\.\.|\b(?:origin|main|master|[0-9a-f]{7,40})(?![\w.])")
# An editor that keeps a file open names it in each result, and not in the calls that edit it.
_OPEN_FILE = re.compile(r"^[\[(](?:Open f|F)ile: (?!n/a)([^\s)\]]+)", re.M)


@dataclass(frozen=True)
class Action:
    kind: Kind
    call: str
    """On one line: a shell's command, or the tool's name and its arguments."""
    arguments: dict[str, Any] = field(default_factory=dict)
    result: str = ""
    read: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """Paths, or what the application declared. A call on a record such as an order has none."""
    wrote: tuple[str, ...] = ()
    """The changed files whose whole text is in the call."""
    programs: tuple[str, ...] = ()
    """The words of the programs that a shell ran."""
    failure: str | None = None
    """Why it failed, if it did."""
    kept: bool = False
    """Its result must survive."""

    @property
    def written(self) -> str:
        """All the text that the call was given."""
        return "\n".join(value for value in self.arguments.values() if isinstance(value, str))


def action_of(tool: str, given: str, result: str, marked_failed: bool, policy: Policy) -> Action:
    """`given` is the call's arguments as JSON, and `result` what the model is shown."""
    arguments = _parsed(given)
    action = Action("run", _spelt(tool, arguments), arguments, result)
    if tool in policy.tool_changes:
        action = replace(
            action, kind="change", changed=_texts(arguments, policy.tool_changes[tool])
        )
    elif tool in policy.tool_reads:
        action = replace(action, kind="read", read=_texts(arguments, policy.tool_reads[tool]))
    elif command := _command(tool, arguments):
        action = _in_a_shell(action, command)
    else:
        action = _by_name(action, tool)
    failure = failure_of(result, marked_failed, ran=action.kind == "run")
    skill = "skill" in words_of(tool) and action.kind in ("read", "run")
    kept = failure is None and (tool in policy.tool_keep or skill)
    return replace(action, failure=failure, kept=kept)


def _parsed(given: str) -> dict[str, Any]:
    try:
        arguments = json.loads(given)
    except (ValueError, RecursionError):
        arguments = given
    return arguments if isinstance(arguments, dict) else {"input": given}


def _spelt(tool: str, arguments: dict[str, Any]) -> str:
    def shown(key: str, value: Any) -> str:
        if pattern("secret_name").search(key):
            return "…"
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return opening(text, _PATH_CHARS if _is_path_key(key) else _VALUE_CHARS)

    listed = ", ".join(f"{key}={shown(key, value)}" for key, value in [*arguments.items()][:12])
    return f"{opening(tool, 64)}({opening(listed, _CALL_CHARS)})"


def _texts(arguments: dict[str, Any], key: str) -> tuple[str, ...]:
    value = arguments.get(key)
    values = value if isinstance(value, list) else [value]
    texts = (str(one) for one in values if isinstance(one, str | int))
    return tuple(text for text in texts if 0 < len(text) <= _PATH_CHARS and "\n" not in text)


def _command(tool: str, arguments: dict[str, Any]) -> str:
    verbs = verbs_in(tool)
    for key in _COMMAND_KEYS:
        value = arguments.get(key)
        if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
            wrapped = len(value) == 3 and value[1] in ("-c", "-lc")
            value = value[2] if wrapped else ("\n" if key == "commands" else " ").join(value)
        if isinstance(value, str) and (
            "shell" in verbs or (key in _COMMAND_KEYS[:3] and ("run" in verbs or " " in value))
        ):
            return value
    return ""


def _in_a_shell(action: Action, command: str) -> Action:
    effects = shell.effects_of(command)
    shown = ends(command, _SCRIPT_CHARS if "<<" in command else _CALL_CHARS, 0.6, " … ")
    action = replace(action, call=" ".join(shown.split()))
    if edited := _in_an_editor(action, effects.programs):
        return edited
    if _GIT_REPORT.search(words := " ".join(effects.programs)) and not _REVISION.search(words):
        effects.changed += shell.reported_by(action.result)
    kind: Kind = "change" if effects.changed else "read" if effects.read else "search"
    return replace(
        action,
        kind="run" if effects.programs else kind,
        read=tuple(effects.read),
        changed=tuple(effects.changed),
        wrote=tuple(effects.wrote),
        programs=tuple(effects.programs),
    )


def _in_an_editor(action: Action, words: list[str]) -> Action | None:
    """Some agents' shells have an editor's commands, such as `open a.py` and `edit 3:5`."""
    if len(words) > 2 and "editor" in words_of(words[0]):
        use, paths = words[1], tuple(words[2:3])
    elif not (words and (paths := _open_file(action))):
        return None
    else:
        use = words[0]
    if "read" in (verbs := verbs_in(use)):
        return replace(action, kind="read", read=paths)
    return replace(action, kind="change", changed=paths) if "change" in verbs else None


def _open_file(action: Action) -> tuple[str, ...]:
    return tuple(_OPEN_FILE.findall(action.result)[:1])


def _by_name(action: Action, tool: str) -> Action:
    arguments = action.arguments
    # In a tool with several uses, such as an editor, an argument says which is meant.
    uses = [value for key in _VERB_KEYS if isinstance(value := arguments.get(key), str)]
    verbs = [verb for name in (*uses, tool) for verb in verbs_in(name)]
    paths = _paths(arguments)
    if _plans(tool, arguments, verbs) and not paths:
        return replace(action, kind="plan")
    verb = next((verb for verb in verbs if verb != "shell"), "")
    if verb == "note" and not paths:
        return replace(action, kind="note")
    patched = tuple(shell.patched_by(action.written)) if not paths else ()
    if verb == "change" or (not verb and (patched or (paths and _writes(arguments)))):
        changed = paths or patched or _open_file(action)
        whole = any(key in arguments for key in _WHOLE_KEYS)
        return replace(action, kind="change", changed=changed, wrote=paths if whole else ())
    if verb == "read" or (not verb and paths):
        return replace(action, kind="read", read=paths or _open_file(action))
    if verb == "search":
        return replace(action, kind="search", read=tuple(filter(shell.is_file_name, paths)))
    return replace(action, changed=tuple(shell.written_by(action.written)))


def _plans(tool: str, arguments: dict[str, Any], verbs: list[str]) -> bool:
    """A tool that changes a customer's plan, or makes a task in a tracker, plans nothing."""
    name = " ".join(words_of(tool))
    if pattern("plan_name").search(name):
        one_step = "plan" not in name and verbs[:1] == ["change"]
        return one_step or plans.whole_plan(arguments) is not None
    return plans.has_steps(arguments)


def _is_path_key(key: str) -> bool:
    return bool(pattern("path_name").search(" ".join(words_of(key))))


def _paths(arguments: dict[str, Any]) -> tuple[str, ...]:
    records = [arguments]
    for value in arguments.values():
        records += (
            [one for one in value[:50] if isinstance(one, dict)] if type(value) is list else []
        )
    found = (
        text
        for record in records
        for key in record
        for text in _texts(record, key)
        if _is_path_key(key)
        or (key in ("source", "destination", "target", "name") and _PATH.fullmatch(text))
    )
    return tuple(dict.fromkeys(found))


def _writes(arguments: dict[str, Any]) -> bool:
    return any(pattern("content_name").search(key) for key in arguments)
