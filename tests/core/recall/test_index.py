import random

import numpy as np
import pytest

from ctxmode.messages import fingerprint
from ctxmode.recall import Index, encode, is_current, pack_vectors, passage_texts
from ctxmode.recall.cutting import PASSAGE_BYTES, cut
from ctxmode.recall.keywords import code, counted_codes, keywords
from ctxmode.recall.passages import VERSION
from ctxmode.text.sentences import sentences
from tests.core.recall.logs import Log, chatter, row, said

QUESTIONS = [
    "What did Ana say about the kettle w7?",
    "The lamp hums, w3 and w11 too.",
    "What leaked on 3 June?",
    "我的水壶漏了吗？",
]


def varied(seed, count=400):
    draw = random.Random(seed)
    messages = chatter(count, seed)
    for number, message in enumerate(messages):
        rare = f" w{draw.randrange(number + 1)}"
        message["content"] = draw.choice(
            [message["content"] + rare] * 6 + ["", "?!", "水壶漏了。", message["content"] * 40]
        )
        message["name"] = draw.choice(["Ana", "Ben", None])
        message["task"] = draw.choice(["", "", "side"])
        message["created_at"] = f"2025-06-{1 + number // 40:02}T10:00:00"
    return messages


def vectors(messages, seed):
    draw = np.random.default_rng(seed)
    sizes = [len(passage_texts(message)) for message in messages]
    return [(at, pack_vectors(draw.normal(size=(n, 8)) / 3)) for at, n in enumerate(sizes)]


def results(log, **options):
    asked = [{"task": task, **options} for task in (None, "side")]
    return [(log.rank(q, **how), log.found(q, **how)) for q in QUESTIONS for how in asked]


@pytest.mark.parametrize("seed", range(4))
def test_results_do_not_depend_on_how_the_index_was_built(seed):
    draw, messages = random.Random(seed), varied(seed)
    whole, pieced = Log(messages), Log(messages)
    pieced.index.truncate(0)
    at = 0
    while at < len(messages):
        if draw.random() < 0.2:
            pieced.index.extend(row(*pair) for pair in enumerate(varied(at + 9, 30), at))
            pieced.index.truncate(at)
        size = draw.choice([1, 1, 2, 30])
        pieced.index.extend(row(*pair) for pair in enumerate(messages[at : at + size], at))
        at += size
    assert any(ranking.candidates for ranking, _ in results(whole))
    assert results(pieced) == results(whole)

    stored, vector = vectors(messages, seed), np.full(8, 0.35)
    whole.index.set_vectors("model", stored)
    pieced.index.set_vectors("model", draw.sample(stored, len(stored)))
    assert results(pieced, vector=vector) == results(whole, vector=vector) != results(whole)


@pytest.mark.parametrize("horizon", [0, 1, 81, 250])
def test_nothing_past_the_horizon_has_any_effect(horizon):
    messages = varied(5)
    assert results(Log(messages), horizon=horizon) == results(Log(messages[:horizon]))


def test_the_order_of_the_sessions_does_not_matter():
    others = [Log(varied(seed, 50), f"other-{seed}") for seed in range(3)]
    messages = varied(7, 50)
    assert results(Log(messages, others=others)) == results(Log(messages, others=others[::-1]))


def test_vectors_belong_to_one_model():
    index = Index("main")
    index.extend(row(*pair) for pair in enumerate(chatter(3)))
    index.set_vectors("first", [(1, pack_vectors([[1, 0]])), (2, pack_vectors([[1, 0, 0]]))])
    assert index.unembedded("first") == [0, 2]
    assert index.unembedded("second") == [0, 1, 2]
    index.set_vectors("second", [])
    assert index.unembedded("first") == [0, 1, 2]


def test_a_change_to_the_stored_form_comes_with_a_new_version():
    blob = encode(said("Last week I flew to Lima on LA-2470.\n我们吃了火锅。"))
    assert (VERSION, fingerprint(blob.hex())) == (2, "8ae0662df3987db6fd8e9318")
    assert is_current(blob)
    assert not is_current(bytes([VERSION + 1]) + blob[1:])


@pytest.mark.parametrize("sentence", ["Dr. Lee paid 3.5 dollars for item {}. ", "第{}件东西很贵。"])
def test_long_text_is_cut_at_paragraphs_and_then_at_sentences(sentence):
    long = "".join(map(sentence.format, range(200))).strip()
    text = f"A short opening.\n\n{long}\r\n\r\nA short close."
    passages = [text[start:end] for start, end in cut(text, 0, len(text))]
    assert (passages[0], passages[-1]) == ("A short opening.", "A short close.")
    assert [one for passage in passages for one in sentences(passage)] == sentences(text)
    assert max(len(passage.encode()) for passage in passages) <= PASSAGE_BYTES


@pytest.mark.parametrize("text", ['{"a": 1, "b": [2]},' * 900, "x" * 9000, "长" * 9000])
def test_text_without_sentences_is_cut_and_nothing_is_lost(text):
    passages = [text[start:end] for start, end in cut(text, 0, len(text))]
    assert "".join(passages).replace(" ", "") == text.replace(" ", "")
    assert max(len(passage.encode()) for passage in passages) <= PASSAGE_BYTES * 1.5


@pytest.mark.parametrize(
    "text",
    [
        "Ticket AB-12_x went to bob@ex.org; we ran and ran.",
        "我的猫，和 Café ２号猫…京都へ、내일 猫",
        "the",
    ],
)
def test_what_is_stored_is_what_a_question_is_matched_by(text):
    assert counted_codes(text).keys() == set(map(code, keywords(text)))
