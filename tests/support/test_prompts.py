import pytest

from tests.support.prompts import assert_valid, independent_count

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Hi"}
REPLY = {"role": "assistant", "content": "Hello"}


def calls(*ids):
    function = {"name": "f", "arguments": "{}"}
    made = [{"id": call_id, "type": "function", "function": function} for call_id in ids]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "Done"}


def test_a_well_formed_prompt_passes():
    assert_valid([SYSTEM, USER, calls("a", "b"), result("b"), result("a"), REPLY, USER])


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [SYSTEM],
        [REPLY, USER],
        [USER, USER],
        [USER, REPLY],
        [USER, REPLY, SYSTEM, USER],
        [USER, result("a")],
        [USER, calls("a", "b"), result("a")],
        [USER, calls("a"), result("b")],
        [USER, calls("a"), result("a"), USER],
        [USER, calls("a"), result("a"), calls("a"), result("a")],
        [{"role": "user", "content": ""}],
        [{"role": "user", "content": [{"type": "text", "text": " "}]}],
        [{"role": "user", "content": "\ud83d"}],
    ],
)
def test_a_malformed_prompt_fails(messages):
    with pytest.raises(AssertionError):
        assert_valid(messages)


def test_the_count_follows_the_published_formula():
    assert independent_count([USER]) == 3 + 1 + 1 + 3
    assert independent_count([{**USER, "name": "ana"}]) == 10
