"""Streams stored bytes into decoded ones, in bounded steps, from any place a format allows."""
