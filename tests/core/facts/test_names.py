import pytest

from ctxmode import Session
from ctxmode.errors import InputError
from ctxmode.facts import named_entities
from tests.core.facts.talk import entry

TEXT = "Hello. Ngozi Okafor joined Siemens."


def item(group, start, end, score=0.99):
    return {"entity_group": group, "word": "?", "start": start, "end": end, "score": score}


def test_word_pieces_become_whole_names_with_their_sentence():
    found = [item("PER", 7, 9), item("PER", 9, 15), item("ORG", 27, 30)]
    facts = named_entities(entry(TEXT), found)
    assert [fact.key for fact in facts] == ["person:Ngozi Okafor", "organization:Siemens"]
    assert {fact.quote for fact in facts} == {"Ngozi Okafor joined Siemens."}


def test_doubtful_and_absent_names_are_left_out():
    found = [item("PER", 7, 12, 0.3), item("PER", 90, 95), {"entity_group": "LOC", "word": "Oslo"}]
    assert named_entities(entry(TEXT), found) == []


def test_tool_output_names_nothing():
    assert named_entities(entry(TEXT, "tool"), [item("PER", 7, 19)]) == []


@pytest.mark.parametrize("found", [None, ["Ngozi"], [{"entity": "B-PER"}]])
def test_output_of_another_shape_is_explained(found):
    with pytest.raises(InputError, match="aggregation_strategy"):
        named_entities(entry(TEXT), found)


def test_a_real_model_indexes_people_places_and_organisations():
    transformers = pytest.importorskip("transformers", reason="needs transformers and torch")
    pytest.importorskip("torch", reason="needs transformers and torch")
    ner = transformers.pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="simple")
    session = Session("names", ner=ner)
    for text in (
        "Ngozi Okafor joined Siemens in Munich.",
        "What is a good lunch?",
        "Please send the contract to Ngozi Okafor.",
        "the river ran past the mill. " * 400,
    ):
        session.add([{"role": "user", "content": text}, {"role": "assistant", "content": "OK."}])
    keys = {fact.key for fact in session.facts() if fact.source == "ner"}
    assert keys == {"person:Ngozi Okafor", "organization:Siemens", "place:Munich"}
    assert len(session.mentions("Okafor")) == 2
