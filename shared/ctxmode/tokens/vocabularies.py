"""Loading tiktoken's encodings from files that are already on disk."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import tiktoken

_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"
_SHA256 = {
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
_CACHE_VARIABLE = "TIKTOKEN_CACHE_DIR"
_loading = threading.Lock()


def local_encoding(name: str) -> tiktoken.Encoding | None:
    """The encoding, if it can be had without a connection."""
    vocabulary = "o200k_base" if name == "o200k_harmony" else name
    if vocabulary not in _SHA256:
        return None
    with _loading:
        folder = next((folder for folder in _folders() if _holds(folder, vocabulary)), None)
        if folder is None:
            return None
        # The environment is tiktoken's only way to be told of a folder.
        before = os.environ.get(_CACHE_VARIABLE)
        os.environ[_CACHE_VARIABLE] = str(folder)
        try:
            return tiktoken.get_encoding(name)
        finally:
            if before is None:
                os.environ.pop(_CACHE_VARIABLE, None)
            else:
                os.environ[_CACHE_VARIABLE] = before


def _folders() -> Iterator[Path]:
    for variable in (_CACHE_VARIABLE, "DATA_GYM_CACHE_DIR"):
        if folder := os.environ.get(variable):
            yield Path(folder)
    yield Path(tempfile.gettempdir(), "data-gym-cache")
    try:
        package = find_spec("llama_index")
    except (ImportError, ValueError):
        return
    for folder in (package and package.submodule_search_locations) or ():
        yield Path(folder, "core", "_static", "tiktoken_cache")


def _holds(folder: Path, vocabulary: str) -> bool:
    """Checked here because tiktoken would delete a damaged file and download another."""
    name = hashlib.sha1(_ADDRESS.format(vocabulary).encode(), usedforsecurity=False).hexdigest()
    try:
        return hashlib.sha256((folder / name).read_bytes()).hexdigest() == _SHA256[vocabulary]
    except OSError:
        return False
