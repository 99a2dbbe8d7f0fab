import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, Field

from ctxmode import InputError
from ctxmode_langchain import CtxModeTrimmer, to_dicts
from tests.langchain_adapter.fakes import RULE, SMALL, Model, calling, chatter, text, thread
from tests.support.prompts import assert_valid, independent_count
from tests.support.server import ChatServer

LONG = [HumanMessage(RULE), AIMessage("Fine."), *chatter(40)]


def test_a_short_list_comes_back_as_it_was():
    use = {"type": "tool_use", "id": "call-look", "name": "look", "input": {}}
    given = [
        SystemMessage([{"type": "text", "text": "Be brief.", "cache_control": {"type": "x"}}]),
        HumanMessage("Look.", id="1", name="ana"),
        calling("look").model_copy(update={"content": [use], "response_metadata": {"a": 1}}),
        ToolMessage("Failed.", tool_call_id="call-look", status="error"),
        AIMessage("Sorry.", additional_kwargs={"reasoning_content": "Hm."}),
        HumanMessage([{"type": "image", "base64": "QUJD", "mime_type": "image/png"}]),
    ]
    assert CtxModeTrimmer()(given) == given


@pytest.mark.parametrize("given", [[], [SystemMessage("Be brief.")]])
def test_no_conversation_is_invented(given):
    assert CtxModeTrimmer().invoke(given) == given


def test_it_takes_a_prompt_value_and_joins_system_messages_that_stand_together():
    template = ChatPromptTemplate([("system", "One."), ("system", "{two}"), ("user", "Hi {{x}}")])
    trimmed = (template | CtxModeTrimmer()).invoke({"two": "Two."})
    assert trimmed == [SystemMessage("One.\n\nTwo."), HumanMessage("Hi {x}")]


def test_a_chat_message_with_the_system_role_is_the_system_message():
    given = [ChatMessage("Be brief.", role="system"), HumanMessage("Hi.")]
    assert CtxModeTrimmer()(given) == given


def test_a_list_without_a_system_message_is_given_none():
    trimmed = CtxModeTrimmer(policy=SMALL)([*LONG, HumanMessage("So?")])
    assert trimmed[0].type == "human"
    assert RULE in trimmed[0].text
    assert_valid(to_dicts(trimmed))


def test_a_list_without_a_question_leaves_room_for_one():
    trimmed = CtxModeTrimmer(policy=SMALL)([SystemMessage("Be brief."), *LONG])
    assert trimmed[0] == SystemMessage("Be brief.")
    assert RULE in text(trimmed)
    assert independent_count(to_dicts(trimmed)) <= 0.75 * SMALL.budget
    assert_valid(to_dicts([*trimmed, HumanMessage("So?")]))


def test_without_a_store_one_thread_may_trim_unrelated_lists():
    trimmer = CtxModeTrimmer(policy=SMALL)
    trimmer.invoke([*LONG, HumanMessage("So?")], thread())
    assert trimmer.invoke([("user", "Grade this.")], thread()) == [HumanMessage("Grade this.")]


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("turns", [40, 110])
@pytest.mark.parametrize("session_id", [None, "chat"])
def test_a_message_edited_in_place_is_noticed(session_id, turns, blocks):
    trimmer = CtxModeTrimmer(session_id, policy=SMALL)
    rule = HumanMessage([{"type": "text", "text": RULE}] if blocks else RULE)
    given = [*chatter(1), rule, AIMessage("Fine."), *chatter(turns), HumanMessage("So?")]
    assert RULE in text(trimmer(given))
    if blocks:
        rule.content[0]["text"] = "Hello."
    else:
        rule.content = "Hello."
    assert RULE not in text(trimmer(given))


def test_changing_the_result_changes_no_later_one():
    trimmer, given = CtxModeTrimmer(), [HumanMessage([{"type": "text", "text": "Hi."}])]
    trimmer(given)[0].content[0]["text"] = "Changed."
    assert text(trimmer(given)) == "Hi."


def test_a_wrapped_model_gives_its_window_and_its_tools():
    tools = [{"type": "function", "function": {"name": "f", "description": "Word. " * 100}}]
    model = Model(profile={"max_input_tokens": 2000}).bind(tools=tools).with_retry()
    trimmer = CtxModeTrimmer(model=model.with_fallbacks([RunnableLambda(str)]))
    trimmer([("user", "Hi.")])
    assert trimmer.last_prompt().budget == 1600
    assert trimmer.last_prompt().report.sections["tools"] > 100


@pytest.mark.parametrize("given", ["Hello", {"question": "Hi"}, [42], None])
def test_what_is_no_list_of_messages_is_refused(given):
    with pytest.raises(InputError):
        CtxModeTrimmer().invoke(given)


class Choice(BaseModel):
    city: str = Field(description="Word. " * 100)


@pytest.mark.parametrize("include_raw", [False, True])
@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
@pytest.mark.parametrize("client", ["chat_openai", "chat_anthropic"])
def test_a_structured_model_gives_its_window_and_its_schema(client, method, include_raw):
    with ChatServer() as server:
        model = getattr(server, client)(profile={"max_input_tokens": 2000}, max_tokens=100)
    structured = model.with_structured_output(Choice, method=method, include_raw=include_raw)
    trimmer = CtxModeTrimmer(model=structured)
    trimmer([("user", "Hi.")])
    assert trimmer.last_prompt().budget == 1600
    assert 200 < trimmer.last_prompt().report.sections["tools"] < 400


def test_a_models_name_is_refused():
    with pytest.raises(InputError, match="model must be a chat model"):
        CtxModeTrimmer(model="gpt-4o")
