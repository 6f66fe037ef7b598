"""Reads only what is new, for `bookmark=` and `follow=`. The stages do not know of it."""
