"""Write the samples of the current stored format: python -m tests.store.formats.write

Once a format has been released, its folder must never be written again.
"""

import json
from dataclasses import asdict
from pathlib import Path

from ctxmode import Store
from ctxmode.store import schema, session_rows, summaries
from tests.store.talk import (
    POLICY,
    QUESTION,
    assistant,
    chat,
    embedder,
    session_in,
    summariser,
    turn,
    turns,
    user,
)

SAMPLE_POLICY = POLICY.replace(snapshot_every=5, reports_kept=2, intents={"music": ["violin"]})
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"day": 3}'}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD", "detail": "low"}}
OPENING = [
    {"role": "system", "content": "You are a walking guide."},
    user("Never text me. My order is AB-1234.", name="ana", extra={"source": "web"}),
    assistant(None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c1", "content": '{"sky": "grey"}'},
    assistant([{"type": "thinking", "thinking": "Grey.", "signature": "c2ln"}, "It is grey."]),
    user([{"type": "text", "text": "请用中文回答。😀 \0 \ud83d"}, IMAGE]),
    assistant("This one will be forgotten."),
    user("The gate opens to the word Quixbury."),
    assistant('Noted. [STATE_UPDATE] {"step": "plan the walk"}'),
]


def fill(store):
    def session(name="chat", llm=None, **settings):
        policy = SAMPLE_POLICY.replace(**settings)
        return session_in(store, name, user="ana", policy=policy, llm=llm, embedder=embedder)

    main = session()
    main.add(OPENING)
    main.pin("cache", "Redis")
    main.pin("cache", "Valkey", expires="2999-01-01T00:00:00+00:00")
    main.forget(message=6)
    main.forget(text="Quixbury")
    chat(session(llm=summariser), 0, 25)
    chat(session(llm=lambda messages: "", extract_facts=True, model_calls=50), 25, 35)
    main.switch_task("tax")
    main.pin("form", "1040", task_only=True)
    chat(session(llm=summariser, model_calls=0), 35, 50)
    main.reconcile(turn(50)[:1], resume=True)
    main.reconcile([*turns(50, 52)])
    main.reconcile([*turn(50), *turn(52)])
    prompt = main.assemble(QUESTION)
    main.record_usage(prompt, prompt.tokens + 20)
    with store._database.transaction(write=True) as db:
        # As a worker leaves it that dies while its model writes.
        summaries.claim_next(db, session_rows.read(db, "chat"), 1)
    session("sibling").add(turn(1))
    session_in(store, "nobody's").add(turn(2))
    store.shared("acme").add("Always quote prices in euros.")
    memory = store.user("ana")
    memory.edit(memory.add("Prefers the coast path.", agent="guide").id, "Prefers the hill path.")
    return main


def contents(session):
    """What a later version must read the same, whatever it then ranks or anchors."""
    keys = ("level", "start", "end", "fields", "task", "origin")
    pins = (fact for fact in session.facts(history=True) if fact.kind == "pin")
    return {
        "task": session.task,
        "messages": session.messages(),
        "branches": session.branches(),
        "summaries": [{k: getattr(s, k) for k in keys} for s in session.summaries(all=True)],
        "pins": [[fact.key, fact.value, fact.expires] for fact in pins],
    }


def write(folder):
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    with Store(folder / "store.sqlite") as store:
        main = fill(store)
        main.snapshot(folder / "full.json")
        main.snapshot(folder / "compact.json", compact=True)
        expected = {
            "sessions": [asdict(info) for info in store.sessions()],
            "snapshots": [asdict(info) for info in main.snapshots()],
            "contents": {i.id: contents(store.session(i.id)) for i in store.sessions()},
        }
        store._database.purge()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(__file__).with_name(f"v{schema.FORMAT_VERSION}"))
