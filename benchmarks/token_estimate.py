"""Measure the estimate that counts tokens when no vocabulary is on disk, against o200k_base.

    python benchmarks/token_estimate.py DATA_PATH [--locales /usr/share/locale]

DATA_PATH is a transcript file or a folder of them (*.jsonl, *.jsonl.xz). Code comes from Python's
standard library, machine-made text from a seeded generator, and other languages from the gettext
catalogues under --locales. Exits with 1 if a prompt is under-counted, other than in those.
"""

import argparse
import base64
import gettext
import json
import random
import sys
import sysconfig
import unicodedata
import uuid
from itertools import islice
from pathlib import Path

from ctxmode.policy import Policy
from ctxmode.tokens import Counter, counter_for
from ctxmode.tokens.estimate import ESTIMATE_NAME, estimate
from ctxmode.tokens.tokenizers import Tokenizer
from ctxmode.transcripts import read_transcripts

MESSAGE_CHARS = 2000


def as_messages(text):
    for start in range(0, len(text), MESSAGE_CHARS):
        yield {"role": "user", "content": text[start : start + MESSAGE_CHARS]}


def conversations(path):
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        messages = [message for found in read_transcripts(file) for message in found.messages]
        name = file.name.partition(".")[0]
        yield name, messages
        if results := [message for message in messages if message["role"] == "tool"]:
            yield f"{name}, tool results only", results


def code():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    yield "Python code", as_messages("\n".join(file.read_text("utf-8") for file in files))


def generated():
    rng = random.Random(0)
    emoji = [c for c in map(chr, range(0x1F300, 0x1FB00)) if unicodedata.category(c) == "So"]
    numbers = [[rng.uniform(-180, 180), rng.randrange(10**6)] for _ in range(5000)]
    texts = {
        "numeric JSON": json.dumps(numbers),
        "base64": base64.b64encode(rng.randbytes(60_000)).decode(),
        "UUIDs": "\n".join(str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(3000)),
        "emoji": "".join(rng.choices(emoji, k=20_000)),
    }
    for name, text in texts.items():
        yield name, as_messages(text)


def translations(folder):
    """Programs' messages in each language. The iso_ catalogues are lists of names, not prose."""
    for language in sorted(folder.glob("*/LC_MESSAGES")):
        texts = []
        for path in sorted(language.glob("*.mo")):
            if not path.name.startswith("iso_"):
                texts += catalogue(path)
        if len(text := "\n".join(texts)) > 20_000 and "@" not in language.parent.name:
            yield as_messages(text[:100_000])


def catalogue(path):
    try:
        with path.open("rb") as file:
            entries = gettext.GNUTranslations(file)._catalog
    except (OSError, ValueError, IndexError):
        print(f"Skipped {path}: gettext cannot read it.", file=sys.stderr)
        return []
    return [text for source, text in entries.items() if source]


def prompts(messages, size):
    """The estimated and exact tokens of each run of messages that reaches `size` tokens."""
    exact = counter_for(Policy(tokenizer="o200k_base"))
    rough = Counter(Tokenizer(ESTIMATE_NAME, estimate, exact=False), 1600, 2000)
    estimated = counted = 0
    for message in messages:
        estimated += rough.message(message)
        counted += exact.message(message)
        if counted >= size:
            yield estimated, counted
            estimated = counted = 0


def report(name, pairs):
    """Print a row, and return how many prompts were under-counted."""
    excess = [estimated / counted - 1 for estimated, counted in pairs]
    under = sum(value < 0 for value in excess)
    if excess:
        shares = [f"{value:.0%}" for value in (sum(excess) / len(excess), min(excess), max(excess))]
        print(f"| {name} | {len(pairs)} | {under} | {' | '.join(shares)} |")
    return under


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_PATH")
    parser.add_argument("--locales", type=Path, help="a folder of gettext catalogues")
    parser.add_argument("--size", type=int, default=1000, help="tokens in a prompt")
    parser.add_argument("--prompts", type=int, default=500, help="the most prompts of each kind")
    options = parser.parse_args()

    print("| text | prompts | under-counted | mean excess | least | most |")
    print("|---|---|---|---|---|---|")
    under = 0
    for source in (conversations(options.data), code(), generated()):
        for name, messages in source:
            under += report(name, list(islice(prompts(messages, options.size), options.prompts)))
    if options.locales:
        languages = [list(prompts(text, options.size)) for text in translations(options.locales)]
        pairs = [pair for language in languages for pair in language]
        report(f"programs' messages in {len(languages)} locales", pairs)
    return 1 if under else 0


if __name__ == "__main__":
    sys.exit(main())
