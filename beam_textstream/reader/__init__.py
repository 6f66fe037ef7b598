"""Matches, plans and reads. Nothing here knows of DoFns, so `LineReader` runs the same code."""
