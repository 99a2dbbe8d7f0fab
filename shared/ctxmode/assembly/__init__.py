"""From a conversation's state to a prompt. Nothing here reads storage or calls a model."""
