"""Turns the pandas arguments of Beam's `ReadFromCsv` and `ReadFromJson` into our options."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from beam_textstream.find.sources import Source
from beam_textstream.formats import Csv, JsonLines
from beam_textstream.formats.schema import WORDS
from beam_textstream.options import Options, Policy
from beam_textstream.output.forms import with_schema

# What `pandas.read_csv` takes for a missing value.
_MISSING = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
_SHARED = {"encoding": "encoding", "encoding_errors": "errors", "compression": "compression"}
_MARKS = {
    **dict.fromkeys(("sep", "delimiter"), "separator"),
    "quotechar": "quotechar",
    "escapechar": "escapechar",
    "skiprows": "skip_header_lines",
}


def for_csv(source: Source, filename_column: str | None, given: Mapping[str, Any]) -> Options:
    left = {name: value for name, value in given.items() if value is not None or name == "header"}
    names, header = left.pop("names", None), left.pop("header", "infer")
    usecols, dates = left.pop("usecols", None), left.pop("parse_dates", None) or ()
    dtype, missing = left.pop("dtype", {}), left.pop("na_values", ())
    missing = [missing] if isinstance(missing, str | int | float) else missing
    _honour(header is None or header == "infer" or repr(header) == "0", "header", header)
    _honour(not isinstance(missing, Mapping), "na_values", missing)
    _honour(isinstance(left.get("skiprows", 0), int), "skiprows", left.get("skiprows"))
    _honour(left.pop("index_col", False) is False, "index_col", given.get("index_col"))
    for name, columns in (("names", names), ("usecols", usecols), ("parse_dates", dates)):
        is_list = isinstance(columns, list | tuple) and all(isinstance(c, str) for c in columns)
        _honour(columns is None or is_list, name, columns)

    format_ = Csv(
        header=header is not None and names is None,
        null_values=[*map(str, missing), *(_MISSING if left.pop("keep_default_na", True) else ())],
        decimal=left.pop("decimal", "."),
        thousands=left.pop("thousands", None),
        timestamp_format=left.pop("date_format", None),
    )
    _honour(format_.header or not usecols, "usecols", usecols)
    if names and header == 0:
        left["skiprows"] = left.get("skiprows", 0) + 1
    options = _inferred(source, format_, left, _SHARED | _MARKS)
    kinds = _kinds(options)
    if names:
        if len(names) != len(kinds):
            raise ValueError(f"names has {len(names)} columns, and the file has {len(kinds)}")
        kinds = dict(zip(names, kinds.values(), strict=True))
    if unknown := [each for each in (*(usecols or ()), *dates) if each not in kinds]:
        raise ValueError(f"the file has no column {unknown[0]!r}; it has {', '.join(kinds)}")
    for name, kind in kinds.items():
        if name in dates:
            kinds[name] = kind if pa.types.is_timestamp(kind) else WORDS["local_timestamp"]
        elif pa.types.is_temporal(kind):  # pandas reads dates only when it is asked to.
            kinds[name] = pa.string()
    wanted = {name: kind for name, kind in kinds.items() if not usecols or name in usecols}
    places = {filename_column: "path"} if filename_column else None
    return _with_columns(options, wanted, dtype, places)


def for_json(source: Source, given: Mapping[str, Any]) -> Options:
    left = {name: value for name, value in given.items() if value is not None}
    fixed = {"orient": "records", "lines": True, "convert_dates": False, "precise_float": True}
    for name, only in fixed.items():
        _honour(left.pop(name, only) == only, name, given.get(name))
    dtype = left.pop("dtype", False)
    _honour(dtype is not True, "dtype", dtype)
    options = _inferred(source, JsonLines(), left, _SHARED)
    return _with_columns(options, _kinds(options), dtype or {}, None)


def _honour(can: bool, name: str, value: object) -> None:
    if not can:
        raise _unsupported(name, value)


def _unsupported(name: str, value: object) -> ValueError:
    return ValueError(
        f"the pandas argument {name}={value!r} is not supported; leave it out, or use "
        "ReadFromTextStream with format="
    )


def _inferred(
    source: Source, format_: Csv | JsonLines, given: Mapping[str, Any], ours: Mapping[str, str]
) -> Options:
    renamed: Any = {"format": format_}
    for name, value in given.items():
        _honour(name in ours and not (ours[name] == "separator" and len(value) > 1), name, value)
        if value != "infer":
            renamed[ours[name]] = value
    options = dataclasses.replace(Options.from_user(renamed), policy=Policy("beam"))
    return with_schema(options, [source])


def _kinds(options: Options) -> dict[str, pa.DataType]:
    assert options.format is not None
    return {field.name: field.type for field in options.format.fields}


def _with_columns(
    options: Options, kinds: dict[str, pa.DataType], dtype: Any, places: dict[str, str] | None
) -> Options:
    assert options.format is not None
    dtypes = dtype if isinstance(dtype, Mapping) else dict.fromkeys(kinds, dtype)
    fields = [(name, _type_of(dtypes[name]) if name in dtypes else kinds[name]) for name in kinds]
    format_ = dataclasses.replace(options.format, schema=pa.schema(fields), from_source=places)
    return dataclasses.replace(options, format=format_)


def _type_of(dtype: Any) -> pa.DataType:
    name = getattr(dtype, "__name__", str(dtype)).lower()
    try:
        return WORDS.get("str" if name == "object" else name) or pa.type_for_alias(name)
    except ValueError:
        raise _unsupported("dtype", dtype) from None
