"""A shop's view, and ways to ask for one, that the tests of views share."""

from typing import Any

from harness import Reply, Server

SALES = "product_id,city,quantity\n1,Oslo,5\n2,Oslo,4\n2,Rome,5\n3,Rome,2\n9,Oslo,1\n"
SECRET = "s3cr3t"
SHOP = """
[parameter city]
default = Oslo
[source sold]
selector = sales{city=$city}
metrics = sum(quantity)
group_by = product_id
lifetime = 1h
[view shop]
from = sold
left join products on product_id = id
columns = product_id, title
[source products]
header Authorization = Bearer s3cr3t
"""
BATCHED = "url = URL/v2/products?ids=$keys&token=s3cr3t\nrows = data.items\ncolumns = id, title\n"
SINGLE = "url = URL/v2/products/$key\ncolumns = title\n"
OSLO = [[1, "Kettle"], [2, "Teapot"], [9, None]]
ROME = [[2, "Teapot"], [3, "Mug"]]


def get(server: Server, view: str, cache_control: str | None = None) -> Reply:
    headers = {"Cache-Control": cache_control} if cache_control else {}
    return server.http("GET", f"/v1/views/{view}", headers=headers)


def rows(server: Server, view: str, cache_control: str | None = None) -> Any:
    reply = get(server, view, cache_control)
    assert reply.status == 200, reply.body
    return reply.json()["rows"]


def refusal(server: Server, view: str, status: int) -> Any:
    reply = get(server, view)
    assert reply.status == status, reply.body
    assert SECRET not in reply.body.decode() + server.log()
    return reply.json()["error"]["message"]


def max_age(reply: Reply) -> int:
    return int(reply.headers["Cache-Control"].removeprefix("max-age="))
