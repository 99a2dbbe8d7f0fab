"""Writing the ledger: what was asked, said and done goes in, and what it replaces goes out."""

import re
from collections import Counter
from dataclasses import replace
from posixpath import basename

from ctxmode.folding import plans
from ctxmode.folding.actions import Action
from ctxmode.folding.findings import STATED, findings_in
from ctxmode.folding.outcomes import identifiers_of, outcome_of
from ctxmode.folding.shell import written_by
from ctxmode.folding.vocabulary import pattern
from ctxmode.ledger import Kind, Ledger, LedgerItem
from ctxmode.text.ends import ends

# The ledger is read and written whole at each step, so its size must not follow the run's.
_MOST: dict[Kind, int] = {
    "task": 4,
    "plan": 1,
    "changed": 200,
    "failed": 12,
    "read": 200,
    "finding": 40,
    "obtained": 80,
    "ran": 12,
    "kept": 8,
}
_TASK_CHARS = 2000
_KEPT_CHARS = 60_000
_FINDINGS_A_REPLY = 3
_VARYING = re.compile(r"\S*[\d_/`]\S*")


class Bookkeeper:
    """Carries a ledger on. Give it messages in the order of the log."""

    def __init__(self, ledger: Ledger) -> None:
        self._items: dict[Kind, dict[str, LedgerItem]] = {kind: {} for kind in _MOST}
        for item in ledger.items:
            self._items[item.kind][item.text] = item

    def ledger(self, end: int) -> Ledger:
        self._trim_findings()
        items = (item for kind in self._items.values() for item in kind.values())
        return Ledger(tuple(sorted(items, key=lambda item: item.position)), end)

    def asked(self, text: str, position: int) -> None:
        if (task := ends(text.strip(), _TASK_CHARS, gap=" … ")) not in self._items["task"]:
            self._put(LedgerItem("task", task, position))

    def said(self, text: str, position: int, least: int = 0) -> None:
        """The agent's own words. Of a sentence that weighs under `least`, nothing is kept."""
        plan = plans.plan_in(text) or ""
        # A list in passing does not replace the one that the agent keeps with a tool.
        if plan and all(item.result is None for item in self._items["plan"].values()):
            self._put(LedgerItem("plan", plan, position))
        found = [pair for pair in findings_in(text) if pair[1] >= least and pair[0] not in plan]
        best = sorted(found, key=lambda pair: -pair[1])[:_FINDINGS_A_REPLY]
        for sentence, weight in found:
            if (sentence, weight) in best or weight > STATED:
                self._put(LedgerItem("finding", sentence, position, weight=weight))

    def did(self, action: Action, position: int, result: int) -> None:
        call = LedgerItem("ran", action.call, position, result=result)
        if action.failure is not None:
            self._items["ran"].pop(action.call, None)
            self._put(replace(call, kind="failed", detail=action.failure))
            # A program that fails has often been written, or has written, before it did.
            if action.programs:
                self._touched(action, call)
            return
        if earlier := self._items["failed"].get(action.call):
            self._items["failed"][action.call] = replace(earlier, weight=-1)
        self._touched(action, call)
        if action.kept:
            self._put(
                replace(call, kind="kept", detail=ends(action.result, _KEPT_CHARS, gap=" … "))
            )
        elif action.kind == "plan":
            plan = "".join(self._items["plan"])
            self._items["plan"].clear()
            if plan := plans.revised(plan, action.arguments, action.result):
                self._put(replace(call, kind="plan", text=plan))
        elif action.kind == "note":
            self.said(action.written, position)
        elif action.kind == "change" and not action.changed:
            self._put(replace(call, kind="changed", detail=outcome_of(action) or "…"))
        elif found := identifiers_of(action):
            self._put(replace(call, kind="obtained", detail=found))
        elif action.kind == "run":
            self._put(replace(call, detail=outcome_of(action)))
        elif action.kind == "read" and not action.read:
            self._put(replace(call, kind="obtained", detail=outcome_of(action)))

    def _touched(self, action: Action, call: LedgerItem) -> None:
        for path in action.read:
            self._put(replace(call, kind="read", text=path))
        by_scripts = [
            path
            for script in (self._items["changed"].values() if action.programs else ())
            if script.writes and basename(script.text) in map(basename, action.programs)
            for path in script.writes
        ]
        writes = tuple(written_by(action.written)) if action.changed else ()
        for path in action.changed:
            known = self._items["changed"].get(path, call).writes
            self._put(replace(call, kind="changed", text=path, writes=writes or known))
            if pattern("plan_file").search(path) and (plan := plans.plan_in(action.written)):
                self._put(replace(call, kind="plan", text=plan))
        for path in by_scripts:
            self._put(replace(call, kind="changed", text=path))

    def _put(self, item: LedgerItem) -> None:
        items = self._items[item.kind]
        items.pop(item.text, None)
        items[item.text] = item
        if item.kind == "finding":
            if len(items) > 4 * _MOST["finding"]:
                self._trim_findings()
        elif len(items) > _MOST[item.kind]:
            # The first task is what the whole run is for.
            del items[list(items)[item.kind == "task"]]

    def _trim_findings(self) -> None:
        findings = self._items["finding"]
        best = {item.text for item in ranked([*findings.values()])[: _MOST["finding"]]}
        self._items["finding"] = {text: item for text, item in findings.items() if text in best}


def ranked(findings: list[LedgerItem]) -> list[LedgerItem]:
    """The heaviest first, and among equals the earliest and the latest by turns.

    A sentence that the agent repeats with other numbers or names is a habit, and comes last.
    """
    forms = [" ".join(_VARYING.sub("", item.text).lower().split()) for item in findings]
    uses = Counter(forms)
    classes: dict[tuple[bool, int], list[LedgerItem]] = {}
    for item, form in zip(findings, forms, strict=True):
        classes.setdefault((uses[form] > 2, -item.weight), []).append(item)
    return [
        items[turn // 2 if turn % 2 else -1 - turn // 2]
        for _, items in sorted(classes.items())
        for turn in range(len(items))
    ]
