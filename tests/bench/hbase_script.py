"""Calls to the HBase ports and the replies that they must get, encoded for replay.c.

The rows are shaped as in YCSB: a scattered key, and ten fields of 100 random letters and digits."""

import base64
import random
import struct
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.Thrift import TMessageType
from thrift.transport.TTransport import TMemoryBuffer

import harness

FAMILY = b"f"
FIELDS = [b"field%d" % i for i in range(10)]
FIELD_BYTES = 100
READ_TABLE, WRITE_TABLE = b"reads", b"writes"
TIMESTAMP = 1_700_000_000_000  # of the cells that are read, so that every reply is known
BATCH_ROWS = SCAN_ROWS = 100
SCANNER_ID = 0x7A7B7C7D  # replay.c puts the real one in its place
PUT_TYPE = 4

Exchange = tuple[bytes, bytes]
Operation = list[Exchange]


def message(kind: int, method: str, body: Any) -> bytes:
    buffer = TMemoryBuffer()
    protocol = TBinaryProtocolAccelerated(buffer)
    protocol.writeMessageBegin(method, kind, 0)
    body.write(protocol)
    return bytes(buffer.getvalue())


def exchange(service: Any, method: str, *args: object, **result: object) -> Exchange:
    return (
        message(TMessageType.CALL, method, getattr(service, f"{method}_args")(*args)),
        message(TMessageType.REPLY, method, getattr(service, f"{method}_result")(**result)),
    )


def write_script(path: Path, operations: Iterable[Operation]) -> Path:
    placeholder = struct.pack(">i", SCANNER_ID)
    with path.open("wb") as file:
        for operation in operations:
            for number, pair in enumerate(operation, 1):
                id_offsets = (max(part.find(placeholder), 0) for part in pair)
                file.write(
                    struct.pack("5I", *map(len, pair), *id_offsets, number == len(operation))
                )
                file.writelines(pair)
    return path


def batches(keys: Sequence[bytes]) -> Iterable[Sequence[bytes]]:
    return (keys[i : i + BATCH_ROWS] for i in range(0, len(keys), BATCH_ROWS))


class Workload:
    """The rows, in the order of writing, and operations on them through each service."""

    def __init__(self, n_rows: int, folder: Path) -> None:
        self.random = random.Random(1)
        self.rows = {
            b"user%019d" % self.random.getrandbits(63): [self._value() for _ in FIELDS]
            for _ in range(n_rows)
        }
        self.keys = list(self.rows)
        self.idl1, self.idl2 = (self._generate(folder, name) for name in ("hbase1", "hbase2"))

    def _value(self) -> bytes:
        return base64.b64encode(self.random.randbytes(FIELD_BYTES * 3 // 4), b"Zz")

    @staticmethod
    def _generate(folder: Path, name: str) -> SimpleNamespace:
        (folder / name).mkdir()
        return harness.generate_thrift_client(folder / name, name)

    @cached_property
    def sorted_keys(self) -> list[bytes]:
        return sorted(self.keys)

    def any_range(self, n_rows: int) -> list[bytes]:
        """The keys of adjacent rows, and that of the next."""
        start = self.random.randrange(len(self.keys) - n_rows)
        return self.sorted_keys[start : start + n_rows + 1]

    def call1(self, method: str, *args: object, **result: object) -> Exchange:
        return exchange(self.idl1.Hbase, method, *args, **result)

    def call2(self, method: str, *args: object, **result: object) -> Exchange:
        return exchange(self.idl2.THBaseService, method, *args, **result)

    def _columns(self, key: bytes) -> Iterable[tuple[bytes, bytes]]:
        return zip(FIELDS, self.rows[key], strict=True)

    def _result1(self, key: bytes) -> Any:
        types = self.idl1.ttypes
        cells = {FAMILY + b":" + q: types.TCell(v, TIMESTAMP) for q, v in self._columns(key)}
        return types.TRowResult(key, cells)

    def _result2(self, key: bytes) -> Any:
        types = self.idl2.ttypes
        cells = [
            types.TColumnValue(FAMILY, q, v, TIMESTAMP, type=PUT_TYPE)
            for q, v in self._columns(key)
        ]
        return types.TResult(key, cells, stale=False, partial=False)

    def get1(self) -> Operation:
        key = self.random.choice(self.keys)
        return [self.call1("getRow", READ_TABLE, key, {}, success=[self._result1(key)])]

    def get2(self) -> Operation:
        key = self.random.choice(self.keys)
        return [
            self.call2("get", READ_TABLE, self.idl2.ttypes.TGet(key), success=self._result2(key))
        ]

    def scan1(self, n_rows: int = SCAN_ROWS, filter_string: bytes | None = None) -> Operation:
        """As happybase scans a range. A filter must pass every cell."""
        *keys, stop = self.any_range(n_rows)
        scan = self.idl1.ttypes.TScan(keys[0], stop, caching=n_rows, filterString=filter_string)
        return [
            self.call1("scannerOpenWithScan", READ_TABLE, scan, {}, success=SCANNER_ID),
            self.call1(
                "scannerGetList", SCANNER_ID, n_rows, success=list(map(self._result1, keys))
            ),
            self.call1("scannerClose", SCANNER_ID),
        ]

    def scan2(self, n_rows: int = SCAN_ROWS, filter_string: bytes | None = None) -> Operation:
        *keys, stop = self.any_range(n_rows)
        scan = self.idl2.ttypes.TScan(keys[0], stop, caching=n_rows, filterString=filter_string)
        rows = list(map(self._result2, keys))
        return [self.call2("getScannerResults", READ_TABLE, scan, n_rows, success=rows)]

    def put1(self, keys: Sequence[bytes], write_to_wal: bool) -> Operation:
        types = self.idl1.ttypes
        rows = [
            types.BatchMutation(
                key,
                [
                    types.Mutation(False, FAMILY + b":" + q, v, write_to_wal)
                    for q, v in self._columns(key)
                ],
            )
            for key in keys
        ]
        return [self.call1("mutateRows", WRITE_TABLE, rows, {})]

    def put2(self, keys: Sequence[bytes], table: bytes = WRITE_TABLE) -> Operation:
        types = self.idl2.ttypes
        timestamp = TIMESTAMP if table == READ_TABLE else None
        rows = [
            types.TPut(
                key, [types.TColumnValue(FAMILY, q, v) for q, v in self._columns(key)], timestamp
            )
            for key in keys
        ]
        return [self.call2("putMultiple", table, rows)]

    def mixed1(self, refusal: Any) -> list[Operation]:
        """Ten calls. `refusal` is the server's answer to a read of the table "missing"."""
        key, column = self.random.choice(self.keys), FAMILY + b":n"
        increment = self.idl1.ttypes.TIncrement(WRITE_TABLE, key, column, 1)
        return [
            *(self.get1() for _ in range(3)),
            self.scan1(5, b"ValueFilter(=, 'regexstring:^\\w+$') AND PrefixFilter('user')"),
            self.put1([key], write_to_wal=False),
            [self.call1("increment", increment)],
            [self.call1("deleteAll", WRITE_TABLE, key, column, {})],
            [self.call1("getRow", b"missing", key, {}, io=refusal)],
        ]

    def mixed2(self) -> list[Operation]:
        """Ten calls."""
        types, key = self.idl2.ttypes, self.random.choice(self.keys)
        put = types.TPut(key, [types.TColumnValue(FAMILY, b"state", b"new")])
        return [
            *(self.get2() for _ in range(3)),
            self.scan2(5),
            self.scan2(5, b"SKIP QualifierFilter(=, 'substring:field')"),
            self.put2([key]),
            [
                self.call2(
                    "checkAndPut", WRITE_TABLE, key, FAMILY, b"unset", None, put, success=True
                )
            ],
            [self.call2("deleteSingle", WRITE_TABLE, types.TDelete(key))],
            [self.call2("exists", READ_TABLE, types.TGet(key), success=True)],
            [self.call2("tableExists", types.TTableName(None, READ_TABLE), success=True)],
        ]
