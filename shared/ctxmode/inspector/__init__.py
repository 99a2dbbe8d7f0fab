"""A session as one self-contained web page."""

from ctxmode.inspector.page import page_of, write_page

__all__ = ["page_of", "write_page"]
