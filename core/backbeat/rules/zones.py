"""Time zones by name: an IANA name, or a fixed offset such as +05:30."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from backbeat.errors import InvalidInputError

_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):([0-5]\d)")


def zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    if match := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(
            f"{name!r} is not a time zone. Give an IANA name such as Europe/Paris, or an offset such as +05:30."
        ) from None


def zone_name(tz: tzinfo) -> str:
    """The name of a zone from zoneinfo, pendulum, pytz or dateutil. One that has none is known by its offset."""
    file = getattr(tz, "_filename", "").partition("zoneinfo/")[2]
    if name := getattr(tz, "key", None) or getattr(tz, "zone", None) or file:
        return str(name)
    offset = datetime.now(tz).strftime("%z")
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"
