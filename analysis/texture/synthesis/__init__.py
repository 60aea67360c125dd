"""Texture synthesis: `api` is the entry, `search` the method, and the rest its machinery."""
