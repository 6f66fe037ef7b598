"""Well-known log formats.

Every repeat is possessive, and no two alternatives begin alike unless one is short, so that no
line takes more than linear time. Fields that a service adds at the end are passed over.
"""

from typing import NamedTuple


class Named(NamedTuple):
    pattern: str
    schema: dict[str, str]
    time_format: str | None = None  # None for ISO 8601.


_APACHE_TIME = "%d/%b/%Y:%H:%M:%S %z"
_MORE = r"(?: .*+)?+"
# The first alternative is a shortcut: `re` passes over all but one character the fastest.
_ESCAPED = r'(?>[^"]*+(?<!\\)|[^"\\]*+(?:\\.[^"\\]*+)*+)'
# AWS leaves a quote inside a field as it is, so only one before a space ends it.
_UNESCAPED = r'[^"]*+(?:"(?! |\Z)[^"]*+)*+'


def _bare(name: str) -> str:
    return rf"(?P<{name}>[^ ]++)"


def _in_quotes(name: str, text: str = _ESCAPED) -> str:
    return f'"(?P<{name}>{text})"'


def _either(name: str) -> str:
    """S3 writes a bare `-` for some fields that otherwise have quotes."""
    return rf'"?+(?P<{name}>(?<="){_UNESCAPED}|(?<!")-)"?+'


def _fields(always: list[str], later: list[str]) -> str:
    """The `later` ones are missing from older logs."""
    return " ".join(always) + "".join(f"(?: {each}" for each in later) + ")?+" * len(later) + _MORE


def _schema(pattern: str, **types: str) -> dict[str, str]:
    names = [each.partition(">")[0] for each in pattern.split("(?P<")[1:]]
    return {name: types.get(name, "str?") for name in names}


# A request that is not a method, a target and a protocol is only in `request`.
_PARTS = r'(?=(?P<method>[A-Z_-]++) (?P<url>(?:[^ "\\]++|\\.)++) (?P<protocol>HTTP/[\d.]++)")?+'
_COMMON = [
    _bare("host"),
    _bare("ident"),
    r"(?P<user>(?:[^ ]++| (?!\[))++)",
    r"\[(?P<time>[^\]]++)\]",
    f'"{_PARTS}(?P<request>{_ESCAPED})"',
    _bare("status"),
    _bare("size"),
]
_COMBINED = [*_COMMON, _in_quotes("referer"), _in_quotes("user_agent")]
_ALB = _fields(
    [
        *map(_bare, ("type", "time", "elb", "client", "target", "request_processing_time")),
        *map(_bare, ("target_processing_time", "response_processing_time", "elb_status_code")),
        *map(_bare, ("target_status_code", "received_bytes", "sent_bytes")),
        *(_in_quotes(each, _UNESCAPED) for each in ("request", "user_agent")),
        *map(_bare, ("ssl_cipher", "ssl_protocol", "target_group_arn")),
        _in_quotes("trace_id", _UNESCAPED),
    ],
    [
        *map(_in_quotes, ("domain_name", "chosen_cert_arn")),
        *map(_bare, ("matched_rule_priority", "request_creation_time")),
        *map(_in_quotes, ("actions_executed", "redirect_url", "error_reason", "target_list")),
        *map(_in_quotes, ("target_status_code_list", "classification", "classification_reason")),
        _bare("conn_trace_id"),
    ],
)
_S3_ACCESS = _fields(
    [
        *map(_bare, ("bucket_owner", "bucket")),
        r"\[(?P<time>[^\]]++)\]",
        *map(_bare, ("remote_ip", "requester", "request_id", "operation", "key")),
        _either("request_uri"),
        *map(_bare, ("http_status", "error_code", "bytes_sent", "object_size", "total_time")),
        _bare("turn_around_time"),
        *map(_either, ("referer", "user_agent")),
        _bare("version_id"),
    ],
    [
        *map(_bare, ("host_id", "signature_version", "cipher_suite", "authentication_type")),
        *map(_bare, ("host_header", "tls_version", "access_point_arn", "acl_required")),
    ],
)
_SYSLOG = (
    r"<(?P<priority>\d{1,3}+)>(?P<version>\d{1,3}+) "
    + " ".join(map(_bare, ("time", "hostname", "app_name", "procid", "msgid")))
    + rf' (?P<structured_data>-|(?:\[(?:[^\]"]++|"{_ESCAPED}")*+\])++)'
    + r"(?: \ufeff?+(?P<message>(?s:.*+)))?+"
)
_CRI = rf"{_bare('time')} (?P<stream>stdout|stderr) {_bare('tag')} ?+(?P<message>(?s:.*+))"


def _named(pattern: str, time_format: str | None = None, **types: str) -> Named:
    return Named(pattern, _schema(pattern, **{"time": "timestamp", **types}), time_format)


NAMED = {
    **{
        name: _named(_fields(fields, []), _APACHE_TIME, status="int?", size="int?")
        for name, fields in (("common", _COMMON), ("combined", _COMBINED))
    },
    "alb": _named(
        _ALB,
        **{f"{each}_processing_time": "float?" for each in ("request", "target", "response")},
        **dict.fromkeys(("elb_status_code", "target_status_code", "received_bytes"), "int?"),
        **dict.fromkeys(("sent_bytes", "matched_rule_priority"), "int?"),
        request_creation_time="timestamp?",
    ),
    "s3_access": _named(
        _S3_ACCESS,
        _APACHE_TIME,
        **dict.fromkeys(("http_status", "bytes_sent", "object_size"), "int?"),
        **dict.fromkeys(("total_time", "turn_around_time"), "int?"),
    ),
    "syslog": _named(_SYSLOG, priority="int", version="int", time="timestamp?"),
    "cri": _named(_CRI, stream="str", tag="str", message="str"),
}
