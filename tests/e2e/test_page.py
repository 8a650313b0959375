"""The filter page, used in headless Chromium. Its numbers are held to the API's."""

import csv
import io
import json
import os
import shutil
import subprocess
from decimal import Decimal
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import harness

SALES = 20_000
ODD_TEXTS = [
    "<script>alert(1)</script>",
    '<img src=x onerror="alert(1)">',
    "__proto__",
    'it\'s "so" \\n $(exit 9) `id` !! & %41 +',
    "two\nlines\b",
    "",
    "null",
    "No value",
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "-5",
    "雪花秀",
]
ODD_NAMES = ["__proto__", '<b>"it\'s"</b>', "=A1", "-n", "count", "sum(n)"]
BIG = 2**53 + 1


def load_lines(cli, table, records, *options):
    cli.run("load", table, "-", *options, stdin="".join(json.dumps(it) + "\n" for it in records))


def odd_records():
    for i, text in enumerate([*ODD_TEXTS, None]):
        yield {
            "id": BIG + i,
            **dict.fromkeys(ODD_NAMES, text),
            "n": BIG if i % 2 else -i,
            "tags": ["=a", f"t{i % 2}"],
            "at": f"2025-03-{i + 1:02}T23:30:00",
        }


@pytest.fixture(scope="module")
def site(tmp_path_factory, sanitizer_reports):
    """A server with the sales of `make demo`, a table of odd text, and a wide one."""
    generate = harness.BINARY.parent / "tests" / "bench" / "generate"
    sales = subprocess.check_output([generate, "sales", "--records", str(SALES), "--days", "30"])
    with harness.Server(tmp_path_factory.mktemp("page") / "data") as server:
        server.cli.run("load", "sales", "-", "--key=sale_id", "--partition-by=day", stdin=sales)
        load_lines(server.cli, "odd", odd_records(), "--key=id", "--timezone=Asia/Shanghai")
        wide = ({"kind": f"k{i % 2}", f"spec_{i % 300}": f"v{i % 7}"} for i in range(900))
        load_lines(server.cli, "wide", wide)
        yield server


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "chromium is not on the PATH; `make test` installs it"
    env = {name: value for name, value in os.environ.items() if name != "G_DEBUG"}
    expect.set_options(timeout=harness.TIMEOUT_S * 1000 // 6)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], env=env)


class Tab:
    """A browser's tab. It keeps the requests that it makes, and whatever goes wrong in it."""

    def __init__(self, page):
        self.page = page
        self.requests, self.faults = [], []
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on("console", lambda message: self.faults.append(message.text))

    def aim_at(self, server):
        self.origin = f"http://127.0.0.1:{server.http_port}/"
        self.requests, self.faults = [], []
        return self

    def settle(self):
        self.page.wait_for_selector("#app[aria-busy=false]")

    def open(self, path="", **parameters):
        self.page.goto(f"{self.origin}{path}?{urlencode(parameters, doseq=True)}")
        self.settle()

    def do(self, action, *args):
        """Acts, which must cost one request, and returns that request's queries."""
        before = len(self.requests)
        with self.page.expect_response("**/v1/batch"):
            action(*args)
        self.settle()
        (request,) = [it for it in self.requests[before:] if "/v1/" in it.url]
        queries = request.post_data_json["queries"]
        assert not any("selector" in query for query in queries)
        return queries

    def facet(self, name):
        return self.page.locator("#filters").get_by_role("group", name=name, exact=True)

    def box(self, column, value):
        label = self.facet(column).locator("label", has=self.page.get_by_title(value, exact=True))
        return label.get_by_role("checkbox")

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def texts(self, selector, parts, within=None):
        """The text of each of the `parts` of each element."""
        read = (
            "(all, parts) => all.map(it => [...it.querySelectorAll(parts)].map(p => p.textContent))"
        )
        return (within or self.page).locator(selector).evaluate_all(read, parts)

    def ticks(self, column):
        rows = self.texts(".tick", ".name, .count", self.facet(column))
        return [[name, number(count)] for name, count in rows]

    def totals(self):
        return {name: number(figure) for name, figure in self.texts(".total", ".name, strong")}

    def download(self, what):
        with self.page.expect_download() as started:
            self.button(f"Download {what}").click()
        content = started.value.path().read_bytes()
        assert content.startswith(b"\xef\xbb\xbf")
        return started.value.suggested_filename, read_csv(content.decode("utf-8-sig"))

    def run_curl(self):
        line = self.page.locator("#curl").text_content()
        return harness.parse_json(subprocess.run(["sh", "-c", line], capture_output=True).stdout)


@pytest.fixture(scope="module")
def screens(browser):
    """The tabs are kept from test to test, because each new one starts a process."""
    # A zone behind UTC shows up a date that is taken for an instant.
    usual = {"timezone_id": "America/Lima", "reduced_motion": "reduce"}
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    return {
        "desktop": Tab(browser.new_page(**usual, viewport={"width": 1200, "height": 700})),
        "phone": Tab(browser.new_page(**usual, **phone)),
    }


@pytest.fixture
def visit(screens, site):
    """visit(server, screen) gives a Tab, which must stay on that server and have no faults."""
    used = []

    def start(server=site, screen="desktop"):
        used.append(screens[screen])
        return screens[screen].aim_at(server)

    yield start
    for tab in used:
        tab.page.unroute_all()
        assert tab.faults == []
        assert all(it.url.removeprefix("blob:").startswith(tab.origin) for it in tab.requests)


def number(text):
    return Decimal(text.replace(",", ""))


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def check_sales(tab, site, selector):
    """The totals, some facets, the selector and the records are those of `selector`."""
    reply = site.query(
        selector,
        metrics=["count", "sum(amount)", "avg(amount)", "max(amount)", "share(count)"],
        facets=["category", "color", {"column": "memory", "order": "value"}],
        records={"limit": 15},
    )
    count, total, mean, highest, share = reply["rows"][0]
    assert tab.totals() == {
        "Records": count,
        "Total amount": total,
        "Average amount": round(mean, 2),
        "Highest amount": highest,
    }
    shown_share = tab.page.locator(".total .share").first.text_content().partition("%")[0]
    assert abs(Decimal(shown_share) - 100 * share) <= Decimal("0.05")
    for column, facet in reply["facets"].items():
        assert tab.ticks(column) == [row[:2] for row in facet["rows"]]
    records = [[cell.replace(",", "") for cell in row] for row in tab.texts("tbody tr", "td")]
    assert records == [list(map(str, row)) for row in reply["records"]["rows"]]
    assert tab.page.locator("#selector").text_content() == selector


def test_clicks_give_the_numbers_of_the_api(visit, site):
    tab = visit()
    tab.open()
    tab.field("Table").select_option("sales")
    tab.settle()
    check_sales(tab, site, "sales")

    tab.do(tab.box("category", "laptop").check)
    tab.do(tab.box("color", "black").check)
    tab.do(tab.box("color", "red").check)
    ticked = 'sales{category="laptop", color=["black","red"]'
    check_sales(tab, site, ticked + "}")

    tab.field("From price").fill("99.5")
    tab.do(tab.field("From price").press, "Enter")
    tab.do(tab.field("To day").fill, "2025-11-20")
    ranged = ticked + ', price>=99.5, day<="2025-11-20"}'
    check_sales(tab, site, ranged)

    tab.page.reload()
    tab.settle()
    check_sales(tab, site, ranged)
    tab.do(tab.page.go_back)
    check_sales(tab, site, ticked + ", price>=99.5}")
    expect(tab.field("To day")).to_have_value("")
    tab.do(tab.page.go_forward)
    tab.do(tab.button("Remove color black").click)
    check_sales(tab, site, ranged.replace('["black","red"]', '"red"'))
    tab.do(tab.button("Clear all").click)
    check_sales(tab, site, "sales")


def read_bars(tab, label):
    """Each bar's name and figure, by the keyboard."""
    chart = tab.page.get_by_role("slider", name=label)
    chart.press("Home")
    bars = []
    for _ in range(int(chart.get_attribute("aria-valuemax")) + 1):
        name, _, figure = chart.get_attribute("aria-valuetext").rpartition(": ")
        bars.append((name, number(figure.split()[0])))
        tab.page.keyboard.press("ArrowRight")
    return bars


def test_charts_and_records(visit, site):
    tab = visit()
    selector = 'sales{channel="app", day>="2025-11-05"}'
    tab.open(**{"table": "sales", "is.channel": "app", "from.day": "2025-11-05"})
    tab.do(tab.field("Metric").select_option, "sum")
    tab.do(tab.field("Column of the metric").select_option, "quantity")
    tab.do(tab.field("Break down by").select_option, "brand")
    brands = site.query(selector, metrics=["sum(quantity)"], group_by=["brand"])["rows"]
    assert [[n, number(f)] for n, f in tab.texts(".group", ".name, .figure")] == brands[:8]
    assert tab.run_curl()["rows"] == brands[:8]
    assert tab.download("the breakdown") == (
        "sales-v1-by-brand.csv",
        [["brand", "sum(quantity)"], *([name, str(total)] for name, total in brands)],
    )

    tab.do(tab.button("week").click)
    weeks = site.query(
        selector, metrics=["sum(quantity)"], group_by=["week(day)"], order_by=["week(day)"]
    )["rows"]
    bars = read_bars(tab, "Trend")
    assert [figure for _, figure in bars] == [total for _, total in weeks]
    assert bars[-1][0] == "Nov 24, 2025 to Nov 30, 2025"

    tab.do(tab.page.locator("th").get_by_text("amount").click)
    tab.do(tab.page.locator("th").get_by_text("amount").click)
    tab.do(tab.button("Next page").click)
    records = site.query(selector, records={"order_by": ["-amount"], "limit": SALES})["records"]
    ids = [str(row[0]) for row in records["rows"]]
    assert [row[0] for row in tab.texts("tbody tr", "td")] == ids[15:30]
    _, saved = tab.download("the records")
    assert saved == [records["columns"], *([str(it) for it in row] for row in records["rows"])]


@pytest.mark.parametrize("column", ["price", "quantity", "day"])
def test_a_bar_selects_just_its_records(visit, column):
    tab = visit()
    tab.open(table="sales")
    bars = read_bars(tab, f"Histogram of {column}")
    assert sum(count for _, count in bars) == SALES
    chart = tab.page.get_by_role("slider", name=f"Histogram of {column}")
    tab.do(chart.press, "Enter")
    assert tab.totals()["Records"] == bars[-1][1]
    tab.do(lambda: chart.click(position={"x": 1, "y": 10}))
    assert tab.totals()["Records"] == bars[0][1]


def test_long_lists_are_searched_and_unique_ones_left_out(visit, site):
    tab = visit()
    tab.open(table="sales")
    queries = tab.do(tab.facet("seller").get_by_role("button", name="Show more").click)
    assert (
        tab.ticks("seller")
        == site.query(table="sales", facets=["seller"], facet_limit=33)["facets"]["seller"]["rows"]
    )
    (panel,) = [query for query in queries if "max_facets" in query]
    assert '-"buyer_id"' in panel["facets"]
    assert tab.ticks("buyer_id") == []

    for column, text in [("seller", "R_12"), ("buyer_id", "1234")]:
        tab.do(tab.field(f"Search {column}").fill, text)
        expect(tab.field(f"Search {column}")).to_be_focused()
        found = site.query(table="sales", facets=[{"column": column, "search": text}])
        rows = [[str(value), count] for value, count in found["facets"][column]["rows"][:8]]
        assert rows and tab.ticks(column)[:8] == rows

    tab.open(table="wide")
    assert tab.page.locator(".facet").count() == 16
    tab.do(tab.button("More attributes").click)
    assert tab.page.locator(".facet").count() == 32
    tab.do(tab.field("Find an attribute").fill, "SPEC_299")
    tab.do(tab.box("spec_299", "v5").check)
    tab.do(tab.field("Find an attribute").fill, "")
    assert tab.ticks("spec_299") == [["v3", 1], ["v4", 1], ["v5", 1], ["No value", 897]]
    assert tab.totals() == {"Records": 1}


def test_odd_text_stays_text(visit, site):
    tab = visit()
    tab.open(table="odd", by="__proto__")
    records = list(odd_records())
    assert tab.texts("thead tr", "th") == [list(records[0])]
    shown = [text or "Empty text" for text in ODD_TEXTS]
    assert [row[:2] for row in tab.texts("tbody tr", "td")] == [
        [str(BIG + i), text] for i, text in enumerate([*shown, "–"])
    ]
    assert tab.totals()["Total n"] == sum(record["n"] for record in records)
    assert tab.page.locator("#page :is(script, b, img[onerror])").count() == 0

    _, saved = tab.download("the records")
    assert saved == read_csv(site.cli.run("records", "odd", "--format=csv").stdout)
    assert {"'=A1", "'=1+1", "'@SUM(A1)", "'-2+3", "-5", "-2", "雪花秀"} <= {
        c for r in saved for c in r
    }
    _, saved = tab.download("the breakdown")
    assert saved == read_csv(site.cli.run("query", "odd", "--by=__proto__", "--format=csv").stdout)

    tab.do(tab.facet("__proto__").get_by_role("button", name="Show more").click)
    boxes = tab.facet("__proto__").get_by_role("checkbox").all()
    assert len(boxes) == len(records)
    for ticked, box in enumerate(boxes, 1):
        tab.do(lambda box=box: box.evaluate("box => box.click()"))
        assert tab.totals()["Records"] == ticked
    tab.page.reload()
    tab.settle()
    assert tab.totals()["Records"] == len(records)
    assert site.query(tab.page.locator("#selector").text_content())["rows"] == [[len(records)]]
    assert tab.run_curl()["total"] == len(records)


@pytest.mark.parametrize("name", ODD_NAMES[1:])
def test_odd_names_work_everywhere(visit, site, name):
    tab = visit()
    choices = {"by": name, "sort": name, "order": "desc", "metric": "count_distinct", "of": name}
    tab.open(table="odd", **choices, **{f"is.{name}": "-5"})
    tab.do(tab.box(name, "=1+1").check)
    assert tab.totals()[f"Distinct {name}"] == 2
    assert [row[1] for row in tab.texts("tbody tr", "td")] == ["=1+1", "-5"]
    assert site.query(tab.page.locator("#selector").text_content())["rows"] == [[2]]
    assert tab.run_curl()["rows"] == [["-5", 1], ["=1+1", 1]]


def test_nested_fields_filter_and_show(visit, site):
    items = [{"sku": "<img src=x onerror=alert(1)>", "n": BIG, "rows": [[1], []]}, {"sku": '],"'}]
    orders = [
        {"id": 1, "to": {"city": "Oslo", "fee": 1.5}, "items": items},
        {"id": 2, "to": {"city": "Rome", "fee": 9.5}, "items": [{"sku": "B"}, {"sku": "B"}]},
        {"id": 3},
    ]
    load_lines(site.cli, "orders", orders, "--key=id")
    tab = visit()
    tab.open(table="orders")
    assert ["B", 1] in tab.ticks("items.sku")
    assert [str(BIG), 1] in tab.ticks("items.n")
    printed = site.cli.run("records", "orders", "--format=csv").stdout
    assert tab.download("the records")[1] == read_csv(printed)

    tab.open(**{"table": "orders", "to.to.fee": "2"})
    assert tab.ticks("to.city")[0] == ["Oslo", 1]
    tab.page.locator("#records summary").click()
    assert tab.texts("#records details[open]", "p") == [
        [f'{{sku: "{items[0]["sku"]}", n: {BIG}, rows: [[1], []]}}', '{sku: "],\\""}']
    ]


def test_times_are_in_the_zone_of_the_table(visit):
    tab = visit()
    tab.open(table="odd")
    assert read_bars(tab, "Trend") == [(f"Mar {day}, 2025", 1) for day in range(1, 15)]
    tab.do(tab.page.keyboard.press, "Enter")
    assert [row[-1] for row in tab.texts("tbody tr", "td")] == ["2025-03-14T23:30:00+08:00"]


def test_the_keyboard_is_enough(visit, site):
    tab = visit()
    tab.open(table="sales")
    keys = tab.page.keyboard
    laptop = tab.box("category", "laptop")
    for _ in range(20):
        keys.press("Tab")
        if laptop.and_(tab.page.locator(":focus")).count():
            break
    assert laptop.evaluate("box => getComputedStyle(box).outlineStyle") == "solid"
    tab.do(keys.press, "Space")
    expect(laptop).to_be_focused()
    check_sales(tab, site, 'sales{category="laptop"}')

    tab.do(tab.button("Next page").press, "Enter")
    expect(tab.button("Next page")).to_be_focused()
    tab.button("Skip to the results").press("Enter")
    keys.press("Tab")
    expect(tab.button("Remove category laptop")).to_be_focused()
    tab.do(keys.press, "Enter")
    expect(tab.page.locator("#chips")).to_be_focused()

    tab.field("From day").focus()
    keys.type("11152025")
    tab.settle()
    check_sales(tab, site, 'sales{day>="2025-11-15"}')

    for role in ["button", "checkbox", "combobox", "searchbox", "slider", "spinbutton"]:
        assert f"- {role}\n" not in tab.page.locator("body").aria_snapshot().replace(":\n", "\n")


@pytest.mark.parametrize(
    ("table", "column", "value"), [("sales", "color", "red"), ("odd", "count", ODD_TEXTS[0])]
)
def test_a_phone_needs_no_sideways_scrolling(visit, table, column, value):
    tab = visit(screen="phone")
    width = "document.documentElement.scrollWidth"
    tab.open(table=table)
    expect(tab.page.locator("#filters")).to_be_hidden()
    tab.button("Filters").tap()
    tab.do(tab.box(column, value).tap)
    assert tab.page.evaluate(width) == 360
    tab.button(f"Show {dict(tab.ticks(column))[value]:,} record").tap()
    expect(tab.page.locator("#totals")).to_be_visible()
    assert tab.page.evaluate(width) == 360


def test_a_late_reply_is_not_shown(visit, site):
    tab = visit()
    tab.open(table="sales")
    # The first reply is held after it has arrived, when it is too late to cancel the request.
    tab.page.evaluate("""() => {
        const read = Response.prototype.text;
        Response.prototype.text = async function () {
            Response.prototype.text = read;
            const text = await read.call(this);
            await new Promise((resume) => (window.release = resume));
            return text;
        };
    }""")
    with tab.page.expect_request_finished():
        tab.box("color", "red").check()
    tab.do(tab.box("category", "watch").check)
    tab.page.evaluate("async () => { release(); await new Promise(requestAnimationFrame); }")
    check_sales(tab, site, 'sales{color="red", category="watch"}')


def test_it_works_under_the_path_of_a_proxy(visit):
    tab = visit()

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace("/shop/", "/")))

    tab.page.route("**/shop/**", forward)
    tab.open("shop/", table="sales")
    tab.do(tab.box("color", "red").check)
    assert all(it.url.startswith(tab.origin + "shop/") for it in tab.requests)
    assert f"'{tab.origin}shop/v1/query'" in tab.page.locator("#curl").text_content()


def test_a_typed_date_is_one_step_back(visit):
    tab = visit()
    tab.open(**{"table": "sales", "from.day": "2020-01-01"})
    tab.page.get_by_label("From day").focus()
    tab.page.keyboard.type("1112")
    tab.settle()
    assert "from.day=2020-11-12" in tab.page.url
    tab.do(tab.page.go_back)
    assert "from.day=2020-01-01" in tab.page.url


def test_a_download_is_not_of_a_table_made_anew(visit, server):
    tab = visit(server)
    server.cli.run("load", "t", "-", stdin="kind,n\na,1\nb,2\n")
    tab.open()
    server.cli.run("drop", "t")
    server.cli.run("load", "t", "-", stdin="kind,n\nc,3\nd,4\n")
    for what in ("records", "breakdown"):
        tab.button(f"Download the {what}").click()
        expect(tab.page.get_by_text("the table has been replaced")).to_be_visible()
    tab.open()
    assert tab.download("the records") == ("t-v1.csv", [["kind", "n"], ["c", "3"], ["d", "4"]])


def test_a_download_has_just_the_writes_that_are_shown(visit, server):
    def post(what, body):
        assert server.http("POST", f"/v1/tables/t/{what}", body).status == 200

    tab = visit(server)
    columns = [{"name": "kind", "type": "text"}, {"name": "n", "type": "integer"}]
    assert server.http("PUT", "/v1/tables/t", {"columns": columns, "key": ["kind"]}).status < 300
    tab.open()
    expect(tab.page.get_by_text("This table has no records")).to_be_visible()
    post("records", {"insert": [{"kind": "a", "n": 1}]})
    for shown in (1, 2, 3):
        tab.open()
        post("records", {"upsert": [{"kind": "a", "n": shown + 1}]})
        if shown == 3:
            post("compact", {})
        assert tab.download("the records") == ("t-v1.csv", [["kind", "n"], ["a", str(shown)]])


def test_from_no_tables_to_no_server(visit, server):
    tab = visit(server)
    tab.open()
    expect(tab.page.get_by_text("No tables yet")).to_be_visible()
    rows = "".join(f"{'ab'[i % 2]},{i}\n" for i in range(100_001))
    server.cli.run("load", "t", "-", stdin="kind,n\n" + rows)
    tab.button("Look again").click()
    tab.settle()

    server.cli.run("load", "t", "-", "--force", stdin="kind,n\na,-1\nb,-2\n")
    expect(tab.button("Download the records")).to_have_text("CSV of first 100,000")
    name, saved = tab.download("the records")
    assert (name, len(saved)) == ("t-v1-first-100000-of-100001.csv", 1 + 100_000)

    tab.open(**{"table": "t", "is.kind": "gone"})
    expect(tab.page.get_by_text("No records match")).to_be_visible()
    assert tab.ticks("kind") == [["a", 1], ["b", 1], ["gone", 0]]
    assert tab.faults == []

    tab.open(**{"table": "t", "is.knd": "a"})
    expect(tab.page.get_by_role("alert")).to_contain_text('did you mean "kind"')
    tab.do(tab.button("Remove knd a").click)
    assert tab.totals()["Total n"] == -3

    tab.open(table="absent")
    expect(tab.page.get_by_role("alert")).to_contain_text('unknown table "absent"')
    tab.button("Start over").click()
    tab.settle()
    assert tab.page.url == tab.origin + "?table=t"

    server.stop()
    tab.box("kind", "a").check()
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tab.page.locator("#totals")).to_be_hidden()
    tab.faults[:] = [it for it in tab.faults if not it.startswith("Failed to load resource")]


def test_the_files_of_the_page(site):
    page = site.http("GET", "/")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'; ")
    assert site.http("GET", "/", headers={"If-None-Match": page.headers["ETag"]}).status == 304
    for path in ["/page/absent.js", "/page/ps-page.c", "/page/tsconfig.json", "/page/"]:
        assert site.http("GET", path).json()["error"]["code"] == "not_found"
