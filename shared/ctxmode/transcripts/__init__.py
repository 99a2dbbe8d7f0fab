"""Reading conversations as chat products, OpenAI clients and the frameworks save them."""

from ctxmode.transcripts.conversations import read_transcripts
from ctxmode.transcripts.exports import Transcript

__all__ = ["Transcript", "read_transcripts"]
