"""Times as people write them."""

import re
from datetime import date, datetime, timedelta

from context_mcp.base.errors import UsageError

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def moment(option: str, written: str, *, ends: bool = False) -> float:
    """Seconds since the epoch. Without a zone it is local; a day that `ends` a span is included whole."""
    text, now = written.strip().lower(), datetime.now()
    try:
        if ago := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", text):
            return now.timestamp() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
        if text in _DAYS_AGO:
            text = (now.date() - timedelta(days=_DAYS_AGO[text])).isoformat()
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.combine(date.fromisoformat(text) + timedelta(days=ends), datetime.min.time()).timestamp()
        if clock := re.match(r"(\d\d?):", text):
            text = f"{now.date()} {'0' * (2 - len(clock[1]))}{text}"
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{option} cannot read {written!r} as a time. "
            "Give a date (2030-01-31), a time (14:00, 2030-01-31T14:00Z), today, yesterday, or an age (30m, 2h, 7d)."
        ) from None
