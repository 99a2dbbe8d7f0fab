"""The state of things: values, identifiers, decisions and commitments.

`mining` reads a message, and leaves its verdict in each fact's traits. `revaluing` and `reversing`
decide from those traits alone what a new fact does to the earlier ones.
"""
