def by_bytes(text):
    return -(-len(text.encode("utf-8", "surrogatepass")) // 3)


def by_words(text):
    return len(text.split()) + len(text) // 20


def uneven(text):
    """Not monotonic: a longer text can cost less."""
    return len(text) // 3 + len(text) % 5


COUNTERS = [by_bytes, by_words, uneven, len]
