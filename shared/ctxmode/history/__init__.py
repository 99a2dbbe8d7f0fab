"""Changing what a conversation holds: edits, pins, snapshots, handoffs and deletion."""
