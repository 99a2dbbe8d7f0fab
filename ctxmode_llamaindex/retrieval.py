"""The conversation as a retriever, and a budget for other retrievers' nodes."""

from dataclasses import asdict
from typing import Any

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle, TextNode
from llama_index.core.vector_stores import MetadataFilters
from pydantic import Field

from ctxmode import Hit, InputError, Policy, Reference, Session
from ctxmode.bridge import chosen_references, reference_room
from ctxmode.tokens import counter_for
from ctxmode_llamaindex.filters import search_filters
from ctxmode_llamaindex.turns import User, user_of
from ctxmode_llamaindex.views import pool_of

_FOR_THE_MODEL = ("role", "name", "time", "outdated")


class CtxModeRetriever(BaseRetriever):
    """Finds the `k` best passages in a session, and in the other sessions of its user.

    With `user` and no `session_id`, it searches all of that user's. `filters` narrow it by `time`,
    `session`, `speaker` and `task`. The other keywords are those of `CtxModeMemory`.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        user: User = None,
        k: int = 5,
        similarity_top_k: int | None = None,
        filters: MetadataFilters | None = None,
        **options: Any,
    ) -> None:
        super().__init__(callback_manager=options.pop("callback_manager", None))
        if session_id is None and user is None:
            raise InputError("CtxModeRetriever needs a session_id or a user to search.")
        self._pool, self._session_id, self._user = pool_of(**options), session_id, user
        self._filters = search_filters(filters)
        if not callable(user):
            _ = self.session  # Refuses a wrong name now, not in the first query.
        self.k = k if similarity_top_k is None else similarity_top_k

    @property
    def session(self) -> Session:
        return self._pool.session(self._session_id, user_of(self._user, self._session_id))

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [*map(_node, self.session.search(query_bundle.query_str, self.k, **self._filters))]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = await self.session.asearch(query_bundle.query_str, self.k, **self._filters)
        return [*map(_node, hits)]


def _node(hit: Hit) -> NodeWithScore:
    metadata = {key: value for key, value in asdict(hit).items() if key not in ("text", "score")}
    hidden = [key for key, value in metadata.items() if key not in _FOR_THE_MODEL or not value]
    node = TextNode(
        id_=f"{hit.session}:{hit.position}:{hit.offset}",
        text=hit.text,
        metadata=metadata,
        excluded_llm_metadata_keys=hidden,
        excluded_embed_metadata_keys=list(metadata),
    )
    return NodeWithScore(node=node, score=hit.score)


def reference_of(found: NodeWithScore) -> Reference:
    metadata = found.node.metadata
    source = next((metadata[key] for key in ("source", "file_name", "url") if key in metadata), "")
    return Reference(found.node.get_content(MetadataMode.NONE), str(source), found.score)


class CtxModeNodePostprocessor(BaseNodePostprocessor):
    """Keeps the best nodes that fit, without repeats, best first. The last may be clipped.

    They get `tokens`, or else the policy's share for references, which a memory with the same
    policy leaves free.
    """

    policy: Policy = Field(default_factory=Policy)
    tokens: int | None = Field(default=None, gt=0)

    @classmethod
    def class_name(cls) -> str:
        return "CtxModeNodePostprocessor"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        question = query_bundle.query_str if query_bundle else ""
        references = [Reference(n.node.get_content(MetadataMode.NONE), "", n.score) for n in nodes]
        # Engines print each node's metadata above its text.
        count = counter_for(self.policy).text
        headings = [count(found.node.get_metadata_str(MetadataMode.LLM)) for found in nodes]
        room, allowed = self.tokens or reference_room(self.policy), 0
        while True:
            chosen = chosen_references(question, references, self.policy, room - allowed)
            if (needed := sum(headings[index] for index, _ in chosen)) <= allowed:
                return [_with_text(nodes[index], reference.text) for index, reference in chosen]
            allowed += min(needed - allowed, max(headings[index] for index, _ in chosen))


def _with_text(found: NodeWithScore, text: str) -> NodeWithScore:
    if text == found.node.get_content(MetadataMode.NONE):
        return found
    # The node may be the index's own object.
    node = found.node.model_copy()
    node.set_content(text)
    return NodeWithScore(node=node, score=found.score)
