"""What a question points back to: a draft, part of a document, an image, the last conversation."""

from ctxmode.pointing.asking import Wanted, pictures_wanted, points_back, works_wanted
from ctxmode.pointing.parts import part_of
from ctxmode.pointing.phrases import finds, named_terms
from ctxmode.pointing.works import Catalogue, Version

__all__ = [
    "Catalogue",
    "Version",
    "Wanted",
    "finds",
    "named_terms",
    "part_of",
    "pictures_wanted",
    "points_back",
    "works_wanted",
]
