from ctxmode.cli import evaluating


def test_policies_stand_beside_both_baselines(ctxmode):
    results = ctxmode.json("eval", "cases.jsonl", "--budget", 800, "-p", "auto", "-p", "window")
    recall = {result["name"]: result["recall"] for result in results}
    assert list(recall) == ["auto", "window", "recent turns", "BM25"]
    assert recall["auto"] > recall["window"] > recall["recent turns"]
    assert all(0 < result["max_tokens"] <= 800 and result["seconds"] > 0 for result in results)


def test_each_budget_has_its_own_baselines(ctxmode):
    results = ctxmode.json("eval", "cases.jsonl", "-p", "policy.toml", "-p", "small-model")
    assert [one["budget"] for one in results if one["name"] == "BM25"] == [800, 28_672]


def test_the_table_has_categories_misses_and_failures(ctxmode):
    printed = ctxmode("eval", "cases.jsonl", "-w", 1000, "-p", "window", "-p", "direct", "--misses")
    assert "\nrule " in printed and "What did Dad drive for thirty years?" in printed
    assert "direct: 7 prompts scored 0 (over budget)." in printed


def test_an_embedder_runs_beside_the_same_policy_without_it(ctxmode, monkeypatch):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[len(text), 1.0] for text in texts]

    monkeypatch.setattr(evaluating, "LocalEmbedder", {"tiny": embed}.get)
    results = ctxmode.json("eval", "cases.jsonl", "-w", 1000, "--embedder", "tiny")
    assert [result["name"] for result in results[:2]] == ["default", "default + embedder"]
    assert "When is the deadline?" in embedded


def test_a_transcript_is_not_taken_for_cases(ctxmode):
    assert 'line 1: a case is an object with a list of "messages"' in ctxmode.error(
        "eval", "trip.jsonl"
    )
