"""Bytes in, records out. Nothing in this package does I/O."""
