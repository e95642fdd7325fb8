"""A backup is JSON: {"format_version": 2, "records": [each a dragoman.v1.Record]}.

Version 1 is the same, but has no routes.
"""

import json
from collections.abc import Sequence
from typing import TextIO

from google.protobuf import json_format

from dragoman.base.errors import SetupError
from dragoman.client import Client
from dragoman.files.lines import read_lines
from dragoman.v1 import translation_pb2 as api

FORMAT_VERSION = 2


def write_backup(client: Client, output: TextIO) -> int:
    names = client.call("ListRecords", api.ListRecordsRequest()).names
    records = [client.call("GetRecord", api.GetRecordRequest(name=name)).record for name in names]
    plain = [json_format.MessageToDict(each, preserving_proto_field_name=True) for each in records]
    print(
        json.dumps({"format_version": FORMAT_VERSION, "records": plain}, ensure_ascii=False),
        file=output,
    )
    return len(records)


def read_backup(path: str) -> list[api.Record]:
    try:
        stored = json.loads("\n".join(read_lines(path)))
        if stored["format_version"] > FORMAT_VERSION:
            raise SetupError(f"{path} is from a newer Dragoman; restore it with that one.")
        return [json_format.ParseDict(each, api.Record()) for each in stored["records"]]
    except (ValueError, LookupError, TypeError, json_format.ParseError) as error:
        raise SetupError(
            f"{path} is not a whole backup; give a file that `dragoman admin backup` wrote."
        ) from error


def restore_records(client: Client, records: Sequence[api.Record]) -> None:
    """Stores none unless all are good."""
    for validate_only in True, False:
        for record in records:
            request = api.PutRecordRequest(record=record, validate_only=validate_only)
            client.call("PutRecord", request)
