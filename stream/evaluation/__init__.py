"""The decoding study: can this song be decoded, and is the result real?"""
