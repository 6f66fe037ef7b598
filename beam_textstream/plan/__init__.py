"""File ► FileRange: how each file is written, and where it can be cut."""
