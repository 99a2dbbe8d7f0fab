"""The frameworks' messages, given as plain fields, turned into the dicts that are stored.

An adapter passes a live message's fields and the transcript reader a saved one's, so a message is
stored alike whichever way it comes. Nothing here imports a framework.
"""
