"""The soak's client of a plain HBase table, which is its alone and so must equal a dict."""

from collections.abc import Callable, Mapping
from typing import Any

from soak_clients import Client, Site

N_ROWS = 400
LARGEST_VALUE_BYTES = 4096
COLUMNS = [b"d:a", b"d:b"]


class CellClient(Client):
    pause_s = 0.05

    def __init__(self, site: Site, table: bytes, seed: str, drops: bool) -> None:
        super().__init__(site, seed)
        self.table, self.drops = table, drops
        self.create()

    def steps(self) -> Mapping[Callable[[], None], float]:
        return {
            self.put_rows: 35, self.delete_row: 5, self.get_row: 35, self.scan_rows: 15,
            self.abandon_rows: 10, self.compact: 1, self.connect: 0.5,
            **({self.delete_and_create: 0.3} if self.drops else {}),
        }  # fmt: skip

    def create(self) -> None:
        family = self.site.hbase1.ttypes.ColumnDescriptor(b"d:", maxVersions=1)
        self.hbase1.createTable(self.table, [family])
        self.rows: dict[bytes, dict[bytes, bytes]] = {}

    def delete_and_create(self) -> None:
        self.hbase1.disableTable(self.table)
        self.hbase1.deleteTable(self.table)
        self.create()

    def compact(self) -> None:
        """Also empties the server's write buffers, whose slow filling would hide a leak."""
        self.hbase1.majorCompact(self.table)

    def random_key(self) -> bytes:
        return b"%04d" % self.rng.randrange(N_ROWS)

    def put_rows(self) -> None:
        types, batches = self.site.hbase1.ttypes, []
        for key in dict.fromkeys(self.random_key() for _ in range(8)):
            column = self.rng.choice(COLUMNS)
            value = self.rng.randbytes(8) * self.rng.randrange(LARGEST_VALUE_BYTES // 8)
            self.rows.setdefault(key, {})[column] = value
            batches.append(types.BatchMutation(key, [types.Mutation(column=column, value=value)]))
        self.hbase1.mutateRows(self.table, batches, {})

    def delete_row(self) -> None:
        key = self.random_key()
        self.rows.pop(key, None)
        self.hbase2.deleteSingle(self.table, self.site.hbase2.ttypes.TDelete(key))

    def get_row(self) -> None:
        key = self.random_key()
        result = self.hbase2.get(self.table, self.site.hbase2.ttypes.TGet(key))
        cells = {c.family + b":" + c.qualifier: c.value for c in result.columnValues}
        assert cells == self.rows.get(key, {}), f"a get of {key!r} in {self.table!r} was wrong"

    def scan(self) -> Any:
        """Checks two fetches, and returns the open scanner."""
        start = self.random_key()
        scanner = self.hbase1.scannerOpen(self.table, start, [], {})
        results = [row for _ in range(2) for row in self.hbase1.scannerGetList(scanner, 3)]
        rows = [(r.row, {name: cell.value for name, cell in r.columns.items()}) for r in results]
        right = [(key, self.rows[key]) for key in sorted(self.rows) if key >= start][:6]
        assert rows == right, f"a scan from {start!r} in {self.table!r} was wrong"
        return scanner

    def scan_rows(self) -> None:
        self.hbase1.scannerClose(self.scan())

    def abandon_rows(self) -> None:
        self.scan()
