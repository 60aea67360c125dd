"""How a file that only grows follows sample numbers that may jump."""

MAX_KEPT_GAP_S = 60.0
BREAK_S = 1.0


def silence_between(last_end: int, next_start: int, rate_hz: float) -> int:
    """The samples of silence that stand for a jump: a gap's own length, or else one second."""
    jump = next_start - last_end
    return jump if 0 <= jump <= MAX_KEPT_GAP_S * rate_hz else round(BREAK_S * rate_hz)
