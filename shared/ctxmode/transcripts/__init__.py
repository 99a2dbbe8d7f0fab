"""Reading conversations from files, as OpenAI clients, ShareGPT and the frameworks save them."""

from ctxmode.transcripts.conversations import Transcript, read_transcripts

__all__ = ["Transcript", "read_transcripts"]
