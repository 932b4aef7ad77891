"""Reads the files that tasks come in. A bad one gets one line that names it."""

import csv
import io
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ua_agent.errors import UsageError, missing_extra
from ua_agent.files import read_text
from ua_agent.settings import first_problem

T = TypeVar("T")
Row = dict[str, Any]

TABLES = (".jsonl", ".csv", ".parquet")
TABLE_LIMIT = 200_000_000


def checked(value: object, shape: type[T], source: object) -> T:
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        raise UsageError(f"Bad {source}: {first_problem(error)}") from None


def read_json(path: Path, shape: type[T]) -> T:
    return checked(_parse(read_text(path), path), shape, path)


def _parse(text: str, source: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source} is not valid JSON: {error}") from None


def read_rows(path: Path) -> list[Row]:
    """Column names come back in lower case, and empty rows are dropped."""
    match path.suffix.lower():
        case ".jsonl":
            lines = enumerate(read_text(path, TABLE_LIMIT).split("\n"), 1)
            rows = [_parse(line, f"Line {number} of {path}") for number, line in lines if line.strip()]
        case ".csv":
            rows = _csv_rows(path)
        case ".parquet":
            rows = _parquet_rows(path)
        case _:
            raise UsageError(f"{path} must be a file ending in {', '.join(TABLES)}.")
    return _tidy(checked(rows, list[Row], path))


def hub_rows(name: str, instead: str) -> list[Row]:
    """The test split of a data set on the Hugging Face hub."""
    try:
        import datasets  # type: ignore[import-untyped]
    except ImportError:
        raise missing_extra("evals") from None
    try:
        return _tidy(datasets.load_dataset(name, split="test").to_list())
    except Exception as error:  # Its errors share no base class.
        raise UsageError(f"Cannot load {name} from the hub ({type(error).__name__}): pass {instead}.") from None


def _tidy(rows: list[Row]) -> list[Row]:
    filled = (row for row in rows if any(str(value or "").strip() for value in row.values()))
    return [{key.strip().lower(): value for key, value in row.items()} for row in filled]


def _csv_rows(path: Path) -> list[Row]:
    read_text(path, TABLE_LIMIT)  # Checks its size and encoding.
    # Decoded afresh, because a carriage return inside a quoted patch has to survive.
    text = path.read_bytes().decode("utf-8-sig").lstrip()
    csv.field_size_limit(TABLE_LIMIT)
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        stream = io.StringIO(text, newline="")
        return list(csv.DictReader(stream, restkey="", delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise UsageError(f"{path} is not valid CSV: {error}") from None


def _parquet_rows(path: Path) -> list[Row]:
    try:
        import pyarrow.parquet  # type: ignore[import-untyped]
    except ImportError:
        raise missing_extra("evals") from None
    try:
        return list(pyarrow.parquet.read_table(path).to_pylist())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path} as Parquet: {str(error).splitlines()[0]}") from None
