"""The values in the names of folders, as in `day=2026-01-31`."""

import re
from urllib.parse import quote, unquote

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # What Hive, Spark and DuckDB take for null.


def escaped(value: str | None, has_name: bool) -> str:
    """Returns a value as one name, which is neither hidden nor `..`."""
    if value is None and has_name:
        return NO_VALUE
    text = quote((value or "") if has_name else (value or NO_VALUE), safe="")
    return re.sub(r"^[._]|\.$", lambda found: f"%{ord(found[0]):02X}", text)


def unescaped(text: str) -> str:
    return unquote(text, errors="backslashreplace")
