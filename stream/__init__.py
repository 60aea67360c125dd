"""Spikes -> bins -> decoder -> vocoder -> speaker, and training the decoder."""

from oscine.lazy import exports

__getattr__ = exports(
    __name__,
    {
        "Decoder": "decoder",
        "Model": "model",
        "Vocoder": "vocoder",
        "decode": "offline",
        "read_recording": "recording",
    },
)
