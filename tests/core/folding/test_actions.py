import json

import pytest

from ctxmode import Policy
from ctxmode.folding import Bookkeeper, action_of, ranked
from ctxmode.ledger import Ledger


def action(tool, arguments, result="ok", **settings):
    return action_of(tool, json.dumps(arguments), result, False, Policy(**settings))


def ledger_after(*calls, **settings):
    keeper = Bookkeeper(Ledger())
    for number, call in enumerate(calls):
        keeper.did(action(*call, **settings), 2 * number, 2 * number + 1)
    return keeper.ledger(2 * len(calls))


def texts(ledger, kind):
    return [item.text for item in ledger.of(kind)]


@pytest.mark.parametrize(
    ("command", "read", "changed"),
    [
        ("nl -ba src/a.py | sed -n '10,20p'", ["src/a.py"], []),
        ("grep -n 'x > y.z' a.py 2>/dev/null", ["a.py"], []),
        ("head -n 20 Makefile && ls src", ["Makefile"], []),
        ("cd lib && sed -i 's/a.b/c/' x.py y.py", [], ["lib/x.py", "lib/y.py"]),
        ("cat <<'EOF' > t.py\nif a > b.c:\n    cat(d)\nEOF\npython t.py 2>&1", [], ["t.py"]),
        ("echo done | tee -a 'my notes.txt'", [], ["my notes.txt"]),
        ("cp a.py b.py; git checkout c.py", [], ["b.py", "c.py"]),
        ("python - <<EOF\np = 'src/b.py'\nopen(p, 'w').write(x)\nEOF", [], ["src/b.py"]),
        ("git apply <<EOF\n--- a/m.c\n+++ b/m.c\nEOF", [], ["m.c"]),
        ("str_replace_editor view /repo/a.py", ["/repo/a.py"], []),
        ("pytest tests/test_a.py", [], []),
        ("echo 'unclosed", [], []),
    ],
)
def test_a_shell_command_s_files(command, read, changed):
    did = action("bash", {"command": command})
    assert (list(did.read), list(did.changed)) == (read, changed)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "paths"),
    [
        ("Read", {"file_path": "/a.py"}, "read", ["/a.py"]),
        ("view_file", {"AbsolutePath": "/a.py"}, "read", ["/a.py"]),
        ("mcp__fs__read_multiple_files", {"paths": ["a", "b"]}, "read", ["a", "b"]),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "read", ["a.py"]),
        ("str_replace_editor", {"command": "create", "path": "a.py"}, "change", ["a.py"]),
        ("MultiEdit", {"file_path": "a.py", "edits": []}, "change", ["a.py"]),
        ("frobnicate", {"target_file": "a.py", "new_text": "x"}, "change", ["a.py"]),
        ("apply_patch", {"input": "*** Update File: a.py\n-x\n+y"}, "change", ["a.py"]),
        ("读取文件", {"路径": "a.py"}, "read", ["a.py"]),
        ("Grep", {"pattern": "x", "path": "src"}, "search", []),
        ("cancelReservation", {"id": "M05KNL"}, "change", []),
        ("change_plan", {"plan": "premium"}, "change", []),
        ("update_orders", {"items": [{"name": "Lamp", "status": "cancelled"}]}, "change", []),
        ("track", {"steps": [{"title": "Look", "status": "pending"}]}, "plan", []),
    ],
)
def test_a_named_tool_is_understood_by_its_words(tool, arguments, kind, paths):
    did = action(tool, arguments)
    assert (did.kind, [*did.read, *did.changed]) == (kind, paths)


def test_an_editor_in_a_shell_names_its_file_in_the_result():
    shown = "[File: /r/a.py (9 lines total)]\n1:x"
    assert action("bash", {"command": "scroll_down"}, shown).read == ("/r/a.py",)
    assert action("bash", {"command": "edit 1:1\ny\nend_of_edit"}, shown).changed == ("/r/a.py",)
    assert not action("bash", {"command": "python a.py"}, "(Open file: /r/a.py)").changed


def test_a_declaration_outranks_the_name():
    settings = {"tool_reads": {"post": "doc"}, "tool_changes": {"get_lock": "row"}}
    ledger = ledger_after(("post", {"doc": "D-1"}), ("get_lock", {"row": 7}), **settings)
    assert (texts(ledger, "read"), texts(ledger, "changed")) == (["D-1"], ["7"])


def test_a_script_changes_its_files_when_it_is_run():
    write = ("write_file", {"path": "/r/fix.py", "content": "open('src/a.py', 'w').write(x)"})
    assert texts(ledger_after(write), "changed") == ["/r/fix.py"]
    assert "src/a.py" in texts(ledger_after(write, ("sh", {"cmd": "python fix.py"})), "changed")


def test_an_edit_that_failed_changed_nothing_and_is_marked_once_it_works():
    edit = ("edit_file", {"path": "a.py"})
    ledger = ledger_after((*edit, "Error: no such text"))
    assert [(item.kind, item.detail) for item in ledger.items] == [
        ("failed", "Error: no such text")
    ]
    assert ledger_after((*edit, "Error: no such text"), edit).of("failed")[0].weight == -1


def test_a_business_call_keeps_its_identifiers_and_no_password():
    reply = json.dumps({"booking_id": "ZK-4411", "status": "held", "access_token": "t0k3n99"})
    (item,) = ledger_after(("book_room", {"room": 12, "password": "hunter2"}, reply)).items
    assert item.text == "book_room(room=12, password=…)"
    assert item.detail == "booking_id: ZK-4411; status: held"


def test_a_plan_is_replaced_whole_or_step_by_step():
    def todos(*steps):
        return "TodoWrite", {"todos": [{"content": step, "status": "pending"} for step in steps]}

    assert texts(ledger_after(todos("A", "B"), todos("C")), "plan") == ["[pending] C"]
    assert texts(ledger_after(todos("A"), todos()), "plan") == []
    ledger = ledger_after(
        ("TaskCreate", {"subject": "Fix it"}, "Task #1 created"),
        ("TaskCreate", {"subject": "Test it"}, "Task #2 created"),
        ("TaskUpdate", {"taskId": "1", "status": "completed"}),
    )
    assert texts(ledger, "plan") == ["#1 [completed] Fix it\n#2 Test it"]


@pytest.mark.parametrize(
    ("said", "found"),
    [
        (
            "THOUGHT: The root cause is a stale cache. Let me fix it.",
            "The root cause is a stale cache.",
        ),
        (
            "The staging database listens on port 5433.",
            "The staging database listens on port 5433.",
        ),
        ("根本原因是缓存没有失效。接下来我来修改它。", "根本原因是缓存没有失效。"),
        ("The payment service drops requests if the queue is full.",) * 2,
        ("That looks fine to me.", None),
        ("Now I'll check src/a.py because it is the last one.", None),
        ("Maybe src/a.py is at fault. Is port 5433 open?", None),
        ("<think>The root cause is a stale cache.</think>Looking.", None),
    ],
)
def test_a_finding_is_what_the_agent_states(said, found):
    keeper = Bookkeeper(Ledger())
    keeper.said(said, 1)
    assert texts(keeper.ledger(2), "finding") == ([found] if found else [])


def test_an_early_finding_outlasts_a_habit_and_the_ledger_stays_small():
    keeper = Bookkeeper(Ledger())
    keeper.said("The staging database listens on port 5433.", 0)
    for n in range(1, 1000):
        keeper.said(f"I found that module m{n}.py has nothing to do with it.", n)
        keeper.did(action("read_file", {"path": f"m{n}.py"}), n, n)
    ledger = keeper.ledger(1000)
    assert "5433" in ranked(ledger.of("finding"))[0].text
    assert len(ledger.items) <= 240
