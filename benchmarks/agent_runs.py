"""Made-up agent runs with named tools, each with a record of what its agent must still know.

The coding runs work on modules of Python's standard library, under invented paths, in the manner of
five well-known agents. The business runs work through a queue of orders.
"""

import json
import random
import sysconfig
from pathlib import Path

MODULES = """argparse calendar cmd configparser csv difflib dis fileinput fractions ftplib gettext
glob gzip heapq imaplib mailbox netrc optparse pdb pickle pkgutil platform plistlib pprint queue
random sched selectors shlex shutil smtplib socket statistics tarfile tempfile textwrap trace uuid
wave weakref"""
CHORES = ["Rename the helper in", "Add type hints to", "Fix the off-by-one in", "Cover with tests"]
CHATTER = ["", "", "Let me look at this next.", "Now I'll check how it is used.", "Moving on."]
FINDINGS = [
    "The root cause is that {path} caches the handle before it is opened.",
    "I found that {path} swallows every OSError, so retries never happen.",
    "Note: nothing may import {path} at start-up, because it reads the locale.",
    "The staging server only accepts the encoding that {path} sets by default.",
    "Timestamps in {path} are naive local times rather than UTC.",
    "So the two callers of {path} disagree about who closes the stream.",
]


def numbered(lines, first, form):
    return "\n".join(form.format(first + n, line) for n, line in enumerate(lines))


class ClaudeCode:
    def read(self, path, lines, first):
        arguments = {"file_path": path, "offset": first, "limit": len(lines)}
        return "Read", arguments, numbered(lines, first, "{:6}→{}")

    def edit(self, path, old, new):
        arguments = {"file_path": path, "old_string": old, "new_string": new}
        return "Edit", arguments, f"The file {path} has been updated."

    def run(self, command, output, code):
        return "Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output

    def plan(self, steps):
        todos = [{"content": text, "status": state, "activeForm": text} for text, state in steps]
        return "TodoWrite", {"todos": todos}, "Todos have been modified successfully."


class OpenHands:
    def read(self, path, lines, first):
        arguments = {"command": "view", "path": path, "view_range": [first, first + len(lines)]}
        shown = numbered(lines, first, "{:6}\t{}")
        return "str_replace_editor", arguments, f"Here's the result of `cat -n` on {path}:\n{shown}"

    def edit(self, path, old, new):
        arguments = {"command": "str_replace", "path": path, "old_str": old, "new_str": new}
        return "str_replace_editor", arguments, f"The file {path} has been edited.\n{new}"

    def run(self, command, output, code):
        end = f"[Current working directory: /repo]\n[Command finished with exit code {code}]"
        return "execute_bash", {"command": command}, f"{output}\n{end}"

    def plan(self, steps):
        tasks = [{"title": text, "status": state} for text, state in steps]
        return "task_tracker", {"command": "plan", "task_list": tasks}, "Task list updated."


class SweAgent:
    """Its editor keeps a file open, its shell gives no exit code, and it plans in its replies."""

    def read(self, path, lines, first):
        shown = f"[File: {path} (900 lines total)]\n{numbered(lines, first, '{}:{}')}"
        return "open", {"path": path, "line_number": first}, shown

    def edit(self, path, old, new):
        shown = f"[File: {path} (900 lines total)]\n1:{new}\nFile updated."
        return "edit", {"search": old, "replace": new}, shown

    def run(self, command, output, code):
        return "bash", {"command": command}, f"{output}\n(Current directory: /repo)\nbash-$"

    def plan(self, steps):
        return None


class DeepAgents:
    def read(self, path, lines, first):
        arguments = {"file_path": path, "offset": first, "limit": len(lines)}
        return "read_file", arguments, numbered(lines, first, "{:6}\t{}")

    def edit(self, path, old, new):
        arguments = {"file_path": path, "old_string": old, "new_string": new}
        return "edit_file", arguments, f"Successfully replaced 1 instance(s) in '{path}'"

    def run(self, command, output, code):
        end = f"[Command {'failed' if code else 'succeeded'} with exit code {code}]"
        return "execute", {"command": command}, f"{output}\n{end}"

    def plan(self, steps):
        todos = [{"content": text, "status": state} for text, state in steps]
        return "write_todos", {"todos": todos}, f"Updated todo list to {todos}"


class Codex:
    def read(self, path, lines, first):
        return self.run(f"sed -n '{first},{first + len(lines)}p' {path}", "\n".join(lines), 0)

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return "apply_patch", {"input": patch}, "Done!"

    def run(self, command, output, code):
        result = f"Exit code: {code}\nWall time: 0.4 seconds\nOutput:\n{output}"
        return "shell", {"command": ["bash", "-lc", command]}, result

    def plan(self, steps):
        plan = [{"step": text, "status": state} for text, state in steps]
        return "update_plan", {"plan": plan}, "Plan updated"


class Run:
    """`moments` has, after each round, the texts that a prompt should hold, by measure."""

    def __init__(self, name, system):
        self.case = {"id": name, "messages": [{"role": "system", "content": system}], "moments": []}
        self.known = {}

    def say(self, role, text):
        self.case["messages"].append({"role": role, "content": text})

    def call(self, tool, arguments, result, said="", **learned):
        messages = self.case["messages"]
        id_ = f"call_{len(messages):04}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        calls = [{"id": id_, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": said or None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": id_, "content": result})
        for measure, texts in learned.items():
            earlier = [] if measure == "plan" else self.known.get(measure, [])
            texts = [*(text for text in earlier if text not in texts), *texts]
            self.known[measure] = texts[-3:] if measure == "failures" else texts
        self.case["moments"].append({"after": len(messages), **self.known})


def test_log(name, fails, pick):
    cases = [f"tests/test_{name}.py::test_case_{n} PASSED" for n in range(pick.randint(8, 60))]
    if not fails:
        return "\n".join([*cases, f"===== {len(cases)} passed in 0.31s ====="])
    failure = f"FAILED tests/test_{name}.py::test_edge - AssertionError: {pick.random():.3f} != 0"
    return "\n".join([*cases, failure, f"===== 1 failed, {len(cases)} passed in 0.42s ====="])


def coding_run(style, seed):
    pick = random.Random(seed)
    run = Run(f"{type(style).__name__}-{seed}", "You are a coding agent working in /repo.")
    library = Path(sysconfig.get_path("stdlib"))
    names = pick.sample(MODULES.split(), 36)
    paths = {name: f"/repo/src/{pick.choice(['core', 'net', 'io'])}/{name}.py" for name in names}
    findings = pick.sample(FINDINGS, len(FINDINGS))

    def read(name, said="", **learned):
        lines = (library / f"{name}.py").read_text("utf-8").splitlines()
        first = pick.randrange(max(len(lines) - 160, 1))
        lines = lines[first : first + pick.choice([30, 60, 100, 160])]
        said = said or pick.choice(CHATTER)
        run.call(*style.read(paths[name], lines, first + 1), said, read=[paths[name]], **learned)
        return lines

    for turn in range(3):
        todo = names[4 * turn : 4 * turn + 4]
        steps = [f"{pick.choice(CHORES)} the {name} module" for name in todo]
        run.say(
            "user", f"Please tidy up these modules and keep the tests green: {', '.join(todo)}."
        )
        for done, name in enumerate(todo):
            states = ["completed"] * done + ["in_progress"] + ["pending"] * len(todo)
            if planned := style.plan(list(zip(steps, states, strict=False))):
                run.call(*planned, plan=steps)
            elif not done:
                read(name, "My plan:\n" + numbered(steps, 1, "{}. {}"), plan=steps)
            for other in pick.sample(names[12:], pick.randint(1, 3)):
                read(other)
            if findings and pick.random() < 0.6:
                finding = findings.pop().format(path=f"{name}.py")
                read(pick.choice(names), f"{finding} Let me read on.", findings=[finding])
            for attempt in range(pick.randint(1, 2), 0, -1):
                lines = read(name)
                for _ in range(pick.randint(0, 4)):
                    word = pick.choice(names)
                    found = "\n".join(f"{paths[n]}:12:import {word}" for n in pick.sample(names, 3))
                    run.call(*style.run(f"grep -rn 'import {word}' src", found, 0))
                at = pick.randrange(len(lines) - 5)
                old = "\n".join(lines[at : at + 5])
                run.call(*style.edit(paths[name], old, f"{old}  # checked"), changed=[paths[name]])
                command = f"python -m pytest tests/test_{name}.py -v"
                failed = {"failures": [command]} if attempt > 1 else {}
                log = test_log(name, failed, pick)
                run.call(*style.run(command, log, len(failed)), "Running the tests.", **failed)
        run.say("assistant", f"I have tidied {', '.join(todo)}, and their tests pass.")
    return run.case


def business_run(seed):
    pick = random.Random(seed)
    run = Run(f"orders-{seed}", "You work through a shop's queue of complaints.")
    run.say("user", "Refund every damaged order in the queue, and open a ticket for each.")
    for number in range(20):
        order, refund, ticket = (f"{kind}-{pick.randrange(10**5, 10**6)}" for kind in "WRT")
        run.call("nextComplaint", {"after": number}, json.dumps({"order_id": order}))
        events = [{"at": f"2025-03-{day:02}", "place": "Leeds depot"} for day in range(1, 29)]
        record = {"order_id": order, "status": "delivered", "total": 20 + number, "scans": events}
        run.call("orders_retrieve", {"order_id": order}, json.dumps(record))
        if pick.random() < 0.25:
            error = json.dumps({"error": {"message": "The payment was disputed."}})
            run.call("issue_refund", {"order_id": order}, error, failures=[order])
            continue
        reply = json.dumps({"refund_id": refund, "status": "pending"})
        run.call("issue_refund", {"order_id": order}, reply, changed=[order], identifiers=[refund])
        said = f"Ticket {ticket} was opened."
        run.call("helpdesk_new_ticket", {"about": order}, said, identifiers=[ticket])
    run.say("assistant", "The queue is empty.")
    return run.case


def cases(first_seed, count):
    """`count` runs of each of the six kinds."""
    seeds = range(first_seed, first_seed + count)
    styles = [ClaudeCode(), OpenHands(), SweAgent(), DeepAgents(), Codex()]
    coding = [coding_run(style, 10 * seed + n) for seed in seeds for n, style in enumerate(styles)]
    return [*coding, *map(business_run, seeds)]
