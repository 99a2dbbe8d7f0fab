"""With real models from the hub. Without them the tests that need one are skipped."""

import json
import sys

import numpy as np
import pytest

from ctxmode import CtxModeError, InputError, LocalEmbedder, MissingExtraError, Policy, Session
from tests.core.recall.logs import buried, said

ONNX, WEIGHTS = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My greyhound came second.", "The invoice is overdue, and the bank has written twice."]
POLICY = Policy(window=1000, output_reserve=0, tokenizer="cl100k_base", mode="retrieve")


def fetched(*name):
    try:
        return LocalEmbedder(*name)
    except CtxModeError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def embedder():
    return fetched(ONNX)


def test_vectors_have_unit_length_and_follow_meaning(embedder):
    vectors = embedder(TEXTS)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors @ embedder.embed_query("How did the dog do?")).argmax() == 0
    assert (vectors @ embedder.embed_query("Is there an unpaid bill?")).argmax() == 1


def test_a_vector_does_not_depend_on_its_batch(embedder):
    texts = [*TEXTS, "", "\ud83d", "word " * 100_000]
    assert embedder(texts) == pytest.approx(np.vstack([embedder([t]) for t in texts]), abs=1e-4)
    assert len(embedder([])) == 0


def test_plain_weights_give_the_same_vectors_as_their_onnx_export(embedder, tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).symlink_to(hf_hub_download(WEIGHTS, name))
    assert LocalEmbedder(tmp_path)(TEXTS) == pytest.approx(embedder(TEXTS), abs=2e-3)


def test_a_session_recalls_a_paraphrase_and_nothing_unrelated(embedder):
    session = Session(policy=POLICY, embedder=embedder)
    session.add(buried(said(TEXTS[0])))
    assert TEXTS[0] in session.assemble("How did my dog do?").messages[-1]["content"]
    assert not session.assemble("What is the capital of Peru?").report.excerpts


def test_the_default_model_recalls_across_languages():
    session = Session(policy=POLICY, embedder=fetched())
    session.add(buried(said("小狗在比赛中得了第二名。", "assistant"), said(TEXTS[1], "assistant")))
    assert "第二名" in session.assemble("How did my dog do?").messages[-1]["content"]
    assert session.search("账单逾期了", k=1)[0].text == TEXTS[1]


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"needs tokenizer\.json"):
        LocalEmbedder(tmp_path)


@pytest.fixture
def other_model(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    (tmp_path / "tokenizer.json").touch()
    (tmp_path / "model.safetensors").touch()
    return tmp_path


def test_another_architecture_needs_an_onnx_export(other_model):
    with pytest.raises(InputError, match="needs an ONNX export"):
        LocalEmbedder(other_model)


def test_the_missing_extra_is_named(other_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors.numpy", None)
    with pytest.raises(MissingExtraError, match=r"ctxmode\[embeddings\]"):
        LocalEmbedder(other_model)


def test_prompts_and_pooling_come_from_the_models_own_files(embedder, tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).symlink_to(hf_hub_download(WEIGHTS, name))
    prompts = {"prompts": {"query": "Find this: ", "document": "Note: "}}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    (tmp_path / "1_Pooling").mkdir()
    pooling = tmp_path / "1_Pooling/config.json"
    pooling.write_text('{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true}')
    both = LocalEmbedder(tmp_path)
    for made, text in (
        (both.embed_query("dog"), "Find this: dog"),
        (both(["dog"])[0], "Note: dog"),
    ):
        mean = made[384:] / np.linalg.norm(made[384:])
        assert mean == pytest.approx(embedder([text])[0], abs=2e-3)
    pooling.write_text('{"pooling_mode": "median"}')
    with pytest.raises(InputError, match="pools by median"):
        LocalEmbedder(tmp_path)
