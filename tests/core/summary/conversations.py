from ctxmode.messages import text_of
from ctxmode.records import Entry

NOON = "2025-03-01T12:00:00+00:00"


def count(text):
    return -(-len(text.encode("utf-8", "surrogatepass")) // 4)


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def tool_round(name, *results):
    function = {"name": name, "arguments": "{}"}
    calls = [{"id": f"c{i}", "function": function} for i in range(len(results))]
    return [
        assistant(None, tool_calls=calls),
        *({"role": "tool", "tool_call_id": f"c{i}", "content": r} for i, r in enumerate(results)),
    ]


def entries(messages, start=0, step=1, task=""):
    return [
        Entry(start + i * step, m, m.get("created_at", NOON), task, count(text_of(m)) + 4)
        for i, m in enumerate(messages)
    ]


def chatter(turns, topic="garden roses compost soil pruning"):
    messages = []
    for _ in range(turns):
        messages += [
            user(f"The notes cover {topic} in some depth, as the club leaflet does."),
            assistant(f"Most readers find {topic} easier after a season of steady practice."),
        ]
    return messages
