"""Prints a city's best-selling products, through the Thrift port.

pip install thrift
thrift --gen py -out . promsel.thrift
PYTHONPATH=. python3 top_products.py localhost:9190 Oslo 9.95

PROMSEL_TOKEN is the token, if the server wants one. PROMSEL_TLS_CA turns TLS on.
"""

import os
import ssl
import sys
from decimal import Decimal
from typing import Any

from promsel import Selector
from promsel.ttypes import Condition, Query, SelectorError
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TFramedTransport, TTransportException

TRY_AGAIN = 75


def cells(column: Any) -> list[Any]:
    """A column's values. Decimals come as text, so that no digit is lost."""
    values = column.texts or column.integers or column.doubles or column.booleans or []
    nulls = set(column.nulls or [])
    return [None if row in nulls else value for row, value in enumerate(values)]


def print_top_products(client: Any, city: str, least_amount: str) -> None:
    # A condition's values are never parsed as a selector, so they can come from anyone.
    query = Query(
        table="sales",
        conditions=[
            Condition(column="city", op="=", values=[city]),
            Condition(column="amount", op=">=", values=[least_amount]),
        ],
        metrics=["count", "sum(amount)"],
        group_by=["product"],
        order_by=["-sum(amount)"],
        limit=10,
    )
    total = Decimal(0)
    columns = client.query(query).rows.columns
    for product, count, amount in zip(*map(cells, columns), strict=True):
        print("(none)" if product is None else product, count, amount, sep="\t")
        total += Decimal(amount)
    print(f"total\t{total:.2f}")


def socket_to(address: str) -> Any:
    host, _, port = address.rpartition(":")
    if authority := os.environ.get("PROMSEL_TLS_CA"):
        context = ssl.create_default_context(cafile=authority)
        return TSSLSocket(host, int(port), ssl_context=context)
    return TSocket(host, int(port))


def main(address: str, city: str, least_amount: str) -> int:
    socket = socket_to(address)
    socket.setTimeout(90_000)
    transport = TFramedTransport(socket)
    client = Selector.Client(TBinaryProtocolAccelerated(transport))
    try:
        transport.open()
        if token := os.environ.get("PROMSEL_TOKEN"):
            client.authenticate(token)  # once for each connection
        print_top_products(client, city, least_amount)
    except SelectorError as error:
        print(f"{error.code}: {error.message}", file=sys.stderr)
        return TRY_AGAIN if error.retryable else 1
    except TTransportException as error:
        print(f"unavailable: {error}", file=sys.stderr)
        return TRY_AGAIN
    finally:
        transport.close()
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 4:
        print("usage: top_products.py HOST:PORT CITY LEAST_AMOUNT", file=sys.stderr)
        sys.exit(2)
    sys.exit(main(*sys.argv[1:]))
