"""Where ctxmode joins LangChain."""

SEAMS = []
