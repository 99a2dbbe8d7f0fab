"""Each provider's real client in both frameworks, pointed at a `ChatServer`.

Every one is given a dummy key and an endpoint, so that none looks for credentials.
"""

import os
from unittest import mock

CLAUDE = "claude-sonnet-4-5"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
GEMINI = "gemini-3-pro-preview"
THINKING = {"type": "enabled", "budget_tokens": 1024}

_NO_AWS_SETTINGS = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
}


def _boto(server):
    import boto3
    from botocore.config import Config

    with mock.patch.dict(os.environ, _NO_AWS_SETTINGS):
        session = boto3.Session("unused", "unused", region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        return session.client("bedrock-runtime", endpoint_url=server.origin, config=config)


def langchain_model(provider, server, **settings):
    if provider == "openai":
        return server.chat_openai(**settings)
    if provider == "responses":
        return server.chat_openai(use_responses_api=True, **settings)
    if provider == "anthropic":
        return server.chat_anthropic(**{"model": CLAUDE, "thinking": THINKING} | settings)
    if provider == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        own = {"base_url": server.origin, "api_key": "unused", "vertexai": False, "max_retries": 1}
        return ChatGoogleGenerativeAI(model=GEMINI, **own | settings)
    if provider == "bedrock":
        from langchain_aws import ChatBedrockConverse

        client, fields = _boto(server), {"thinking": THINKING}
        own = {"model": BEDROCK_CLAUDE, "client": client, "bedrock_client": client}
        return ChatBedrockConverse(additional_model_request_fields=fields, **own | settings)
    if provider == "ollama":
        from langchain_ollama import ChatOllama

        return ChatOllama(model="qwen3", base_url=server.origin, reasoning=True, **settings)
    from langchain_deepseek import ChatDeepSeek

    class WithReasoning(ChatDeepSeek):
        """The client never sends reasoning back. Those who use it with tools mend it like this."""

        def _get_request_payload(self, input_, **kwargs):
            payload = super()._get_request_payload(input_, **kwargs)
            for sent, given in zip(payload["messages"], input_, strict=True):
                if "reasoning_content" in given.additional_kwargs:
                    sent["reasoning_content"] = given.additional_kwargs["reasoning_content"]
            return payload

    own = {"api_base": server.url, "api_key": "unused", "max_retries": 0}
    return WithReasoning(model="deepseek-reasoner", **own | settings)


def llamaindex_model(provider, server, **settings):
    own = {"api_key": "unused", "max_retries": 0}
    if provider == "openai":
        return server.openai_like(**settings)
    if provider == "responses":
        from llama_index.llms.openai import OpenAIResponses

        return OpenAIResponses("gpt-5", api_base=server.url, store=True, **own | settings)
    if provider == "anthropic":
        from llama_index.llms.anthropic import Anthropic

        # For older models this client sends a temperature, which the SDK no longer takes.
        own |= {"model": "claude-opus-5", "max_tokens": 2048, "thinking_dict": THINKING}
        return Anthropic(base_url=server.origin, **own | settings)
    if provider == "gemini":
        from llama_index.llms.google_genai import GoogleGenAI

        own |= {"max_tokens": 500, "context_window": 1_000_000, "file_mode": "inline"}
        return GoogleGenAI(GEMINI, http_options={"base_url": server.origin}, **own | settings)
    if provider == "bedrock":
        return _bedrock_converse(server, settings)
    if provider == "ollama":
        from llama_index.llms.ollama import Ollama

        return Ollama("qwen3", base_url=server.origin, **{"context_window": 32_768} | settings)
    from llama_index.llms.deepseek import DeepSeek

    own |= {"api_base": server.url, "is_function_calling_model": True}
    return DeepSeek("deepseek-reasoner", **own | settings)


def _bedrock_converse(server, settings):
    from llama_index.llms.bedrock_converse import BedrockConverse

    client = _boto(server)
    keys = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
    with mock.patch.dict(os.environ, _NO_AWS_SETTINGS):
        return BedrockConverse(
            BEDROCK_CLAUDE,
            client=client,
            endpoint_url=server.origin,
            region_name="us-east-1",
            thinking=THINKING,
            max_retries=1,
            **keys | settings,
        )
