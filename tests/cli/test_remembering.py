import json
from pathlib import Path

import pytest

from ctxmode import Session

ANA = "chats.db", "--user", "ana"


def sent(store, **options):
    return str(Session("new", store=store, **options).assemble("Hello?").messages)


def test_a_fact_is_added_found_edited_and_deleted(ctxmode, store):
    fact = ctxmode.json("memory", "add", *ANA, "Always quote prices in euros.")
    assert "euros" in sent(store, user="ana") and "euros" not in sent(store, user="ben")
    assert ctxmode.json("memory", "search", *ANA, "prices")[0]["id"] == fact["id"]
    ctxmode("memory", "edit", *ANA, fact["id"], "Always quote prices in yen.")
    (row,) = (line for line in ctxmode("memory", "list", *ANA).splitlines() if fact["id"] in line)
    assert "lasting" in row and row.endswith("Always quote prices in yen.")
    asked = ctxmode.error("memory", "delete", *ANA, fact["id"], input="n\n")
    assert "prices in yen" in asked and "yen" in sent(store, user="ana")
    ctxmode("memory", "delete", *ANA, fact["id"], "--yes")
    assert "yen" not in sent(store, user="ana") + ctxmode("memory", "export", *ANA)


def test_a_rule_is_kept_to_its_conversation(ctxmode, store):
    rule = ctxmode.json("memory", "search", *ANA, "text me")[0]
    ctxmode("memory", "edit", *ANA, rule["id"], "--reach", "conversation")
    assert "Never text" in ctxmode("memory", "list", *ANA, "--reach", "conversation")
    assert "Never text" not in sent(store, user="ana")


@pytest.mark.parametrize("owner", ["--user", "--shared"])
def test_a_memory_moves_to_another_store(ctxmode, store, owner):
    ctxmode("memory", "add", "chats.db", owner, "ana", "Always sign as 汤圆.")
    ctxmode("memory", "export", "chats.db", owner, "ana", "-o", "ana.json")
    for _ in range(2):
        ctxmode("memory", "import", "new.db", owner, "ana", "ana.json")
    old, new = (ctxmode("memory", "list", name, owner, "ana") for name in ("chats.db", "new.db"))
    assert "汤圆" in new and new == old
    assert "ctxmode memory import" in ctxmode.error("import", "new.db", "ana.json")
    ctxmode("forget", "new.db", owner, "ana", "--yes")
    assert ctxmode.json("memory", "list", "new.db", owner, "ana") == []


def test_bad_input_changes_nothing(ctxmode, store):
    before = ctxmode.json("memory", "list", *ANA)
    hers = before[0]["id"]
    assert "holds no fact" in ctxmode.error("memory", "delete", "chats.db", "--user", "ben", hers)
    assert "holds no fact" in ctxmode.error("memory", "edit", *ANA, "nothing", "Text.")
    assert "not empty" in ctxmode.error("memory", "edit", *ANA, hers, " ")
    assert "either --user or --shared" in ctxmode.error("memory", "list", "chats.db", code=2)
    Path("other.json").write_text(json.dumps({"memories": []}))
    assert "is not what" in ctxmode.error("memory", "import", *ANA, "other.json")
    assert ctxmode.json("memory", "list", *ANA) == before
