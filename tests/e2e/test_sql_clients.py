"""SQL through each front end: HTTP, Thrift, the command line and its shell."""

import fcntl
import os
import pty
import select
import socket
import termios
import time
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

import pytest

import harness

SALES = """id,city,code,day,amount
1,Oslo,007,2025-11-01,10.25
2,Tromsø,7,2025-11-02,0.10
3,O'Fallon; --,x,2025-11-03,99.99
"""
JOIN = "SELECT * FROM sales JOIN shops"
JOIN_ERROR = (
    "line 1, column 21: JOIN is not supported; query one table, or declare a view that joins "
    f"tables\n  {JOIN}\n                      ^^^^"
)
EXACT = "12345678901234567890.123456789"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server whose table `sales` no test changes."""
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        server.cli.run("load", "sales", "-", "--key=id", stdin=SALES)
        yield server


@pytest.fixture(params=["--data", "--server"])
def either(request, shop):
    return shop.cli if request.param == "--server" else harness.Cli("--data", shop.data)


def post(server, sql, headers=None, **fields):
    return server.http("POST", "/v1/sql", {"sql": sql, **fields}, headers)


def test_http_binds_each_kind_of_value(shop):
    body = f'{{"sql": "SELECT ?, ?, ?, ?", "parameters": ["1", {EXACT}, true, null]}}'
    reply = shop.http("POST", "/v1/sql", body).json()
    assert (reply["rows"], reply["version"]) == ([["1", Decimal(EXACT), True, None]], 0)
    sql = "SELECT id FROM sales WHERE city = :city OR day < $day ORDER BY id"
    reply = post(shop, sql, parameters={"day": "2025-11-02", "city": "O'Fallon; --"}).json()
    assert (reply["columns"], reply["rows"], reply["version"]) == (["id"], [[1], [3]], 1)


def test_http_tags_and_caches_by_statement_parameters_and_version(shop):
    shop.cli.run("load", "tagged", "-", stdin="n\n1\n2\n")
    sql = "SELECT count(*) FROM tagged WHERE n >= ?"
    first = post(shop, sql, parameters=[1])
    held = {"If-None-Match": first.headers["ETag"]}
    got = shop.http("GET", "/v1/sql?" + urlencode({"sql": sql, "parameters": "[1]"}))
    assert got.headers["ETag"] == first.headers["ETag"]
    assert (got.json()["rows"], got.json()["stats"]["cached"]) == ([[2]], True)
    assert post(shop, sql, held, parameters=[1]).status == 304
    assert post(shop, sql, held, parameters=[2]).json()["rows"] == [[1]]
    fresh = post(shop, sql, {"Cache-Control": "no-cache"}, parameters=[1])
    assert not fresh.json()["stats"]["cached"]

    shop.cli.run("load", "tagged", "-", "--append", stdin="n\n3\n")
    assert post(shop, sql, held, parameters=[1]).json()["rows"] == [[3]]
    assert post(shop, sql, parameters=[1], as_of=1).json()["rows"] == [[2]]


def test_a_batch_mixes_statements_and_selectors(shop):
    queries = [{"sql": "SELECT max(id) + ? FROM sales", "parameters": [1]}, {"table": "sales"}]
    results = shop.http("POST", "/v1/batch", {"queries": queries}).json()["results"]
    assert [result["rows"] for result in results] == [[[4]], [[3]]]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/sql", {"sql": JOIN}, 400, JOIN_ERROR),
        ("/v1/sql", {"sql": "SELECT * FROM sale"}, 404, '"sales"'),
        ("/v1/sql", {}, 400, "sql is missing"),
        ("/v1/sql", {"sql": "SELECT 1", "limit": 1}, 400, 'unknown field "limit"'),
        ("/v1/sql", {"sql": "SELECT ?"}, 400, "needs parameter 1"),
        ("/v1/sql", {"sql": "SELECT ?", "parameters": 1}, 400, "an array or an object"),
        ("/v1/sql", {"sql": "SELECT ?", "parameters": [[1]]}, 400, "parameters[0] must be"),
        ("/v1/sql", {"sql": "SELECT ?", "parameters": ["a\0b"]}, 400, "u0000"),
        ("/v1/sql", {"sql": "SELECT " + "(" * 100000}, 422, "levels deep"),
        ("/v1/query", {"sql": "SELECT 1"}, 400, "send SQL to /v1/sql"),
    ],
    ids=range(10),
)
def test_http_refuses(shop, path, body, status, words):
    reply = shop.http("POST", path, body)
    assert reply.status == status
    assert words in reply.json()["error"]["message"]


def test_thrift_binds_each_kind_of_value(shop, idl):
    types = idl.ttypes
    parameters = [
        types.Parameter(text_value="007"),
        types.Parameter(integer_value=-(2**63)),
        types.Parameter(kind=types.Kind.DECIMAL, text_value=EXACT),
        types.Parameter(boolean_value=False),
        types.Parameter(),
    ]
    with harness.thrift_client(idl, shop.thrift_port) as client:
        text, integer, exact, flag, null = client.sql("SELECT ?,?,?,?,?", parameters).rows.columns
        assert (text.texts, integer.integers, exact.texts) == (["007"], [-(2**63)], [EXACT])
        assert (flag.booleans, null.nulls) == ([False], [0])
        tenth = [types.Parameter(name="a", double_value=0.1)]
        query = types.Query(sql="SELECT id FROM sales WHERE amount = :a", parameters=tenth)
        for answer in (client.query(query), *client.batch([query])):
            assert answer.rows.columns[0].integers == [2]


def test_thrift_refuses_and_goes_on(shop, idl):
    types = idl.ttypes
    with harness.thrift_client(idl, shop.thrift_port, "framed", "compact") as client:
        with pytest.raises(types.SelectorError) as raised:
            client.sql(JOIN, None)
        assert (raised.value.code, raised.value.message) == ("unsupported", JOIN_ERROR)
        for fields, words in [
            ({"text_value": "a", "integer_value": 1}, "several values"),
            ({"double_value": float("nan")}, "NaN"),
            ({"kind": types.Kind.INTEGER, "text_value": "1 OR 1"}, "not a number"),
        ]:
            with pytest.raises(types.SelectorError, match=words):
                client.sql("SELECT ?", [types.Parameter(**fields)])
        for fields in ({"table": "sales"}, {"limit": 1}, {"metrics": ["count"]}):
            with pytest.raises(types.SelectorError, match="invalid_argument"):
                client.query(types.Query(sql="SELECT id FROM sales", **fields))


def test_the_command_takes_parameters_and_formats(either):
    sql = "-- a comment\nSELECT id, city FROM sales WHERE code = ? OR amount > ? ORDER BY 1 LIMIT ?"
    done = either.run("sql", sql, "--param", "007", "--param=50", "--param=9", "--format=csv")
    assert done.stdout == 'id,city\n1,Oslo\n3,"O\'Fallon; --"\n'
    assert either.json("sql", "SELECT :a", "--bind", "a=b=c")["rows"] == [["b=c"]]
    assert either.json("sql", "SELECT ?", "--param", "--a\nb")["rows"] == [["--a\nb"]]
    options = ["--explain", "--no-cache", "--as-of=1", "--timeout=1m"]
    assert either.json("sql", "SELECT sum(amount) FROM sales", *options)["plan"]
    assert either.run("sql", JOIN, code=1).stderr == f"promsel: {JOIN_ERROR}\n"


@pytest.mark.parametrize("args", [["--bind=a"], ["--bind=a=1", "--param=1"], ["SELECT 2"]])
def test_the_command_refuses_misuse(shop, args):
    shop.cli.run("sql", "SELECT 1", *args, code=2)


def test_piped_statements_run_in_turn(either):
    script = "\ufeffSELECT 'a;\n;b' AS \";\"; ; SELECT 2 -- ;\r\n; /* ;\n;\n*/ SELECT 3 -- the end"
    lines = either.run("sql", "--format=json", stdin=script).stdout.splitlines()
    assert [harness.parse_json(line)["rows"] for line in lines] == [[["a;\n;b"]], [[2]], [[3]]]
    assert either.run("sql", "-", stdin="-- nothing\n").stdout == ""


def test_piped_statements_stop_at_the_first_error(shop):
    script = f"SELECT\n1 AS a;\nSELECT 2 AS b;\n\n{JOIN}\n;\nSELECT 3;"
    done = shop.cli.run("sql", "--format=csv", stdin=script, code=1)
    assert done.stdout == "a\n1\n\nb\n2\n"
    assert done.stderr == f"promsel: statement 3: {JOIN_ERROR.replace('line 1', 'line 5')}\n"
    for text, words in [(b"SELECT 'a", "never closed"), (b"S\0E\0", "NUL"), (b"\xff;", "UTF-8")]:
        assert words in shop.cli.run("sql", stdin=text, code=1).stderr


def test_piped_statements_take_the_parameters_that_they_use(either):
    def run(script, *options, code=0):
        return either.run("sql", "--format=csv", *options, stdin=script, code=code)

    script = "SELECT :a x; SELECT ':a' x -- :b\n; SELECT $é || :a x"
    assert run(script, "--bind=a=1", "--bind=é=2").stdout.split()[1::2] == ["1", ":a", "21"]
    assert run("SELECT 0 x; SELECT ? x", "--param=7").stdout.split()[1::2] == ["0", "7"]
    assert "for --bind b;" in run("SELECT :a", "--bind=a=1", "--bind=b=2", code=1).stderr
    assert "for --param 7;" in run("SELECT 1", "--param=7", code=1).stderr
    assert run("SELECT ?; SELECT ?", "--param=1", "--param=2", code=1).stdout == ""


def test_two_parameters_are_not_joined_by_plus(shop):
    values = ["--format=csv", "--param=1", "--param=2.5"]
    assert "use ||" in shop.cli.run("sql", "SELECT ? + ?", *values, code=1).stderr
    assert shop.cli.run("sql", "SELECT ?::numeric + ? x", *values).stdout == "x\n3.5\n"


class Shell:
    """`promsel sql` on a terminal of its own."""

    def __init__(self, cli, state):
        self.terminal, far_end = pty.openpty()
        termios.tcsetwinsize(self.terminal, (24, 200))
        env = {"XDG_STATE_HOME": str(state), "TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull}
        self.process = harness.Cli(*cli.target, env).spawn(
            "sql", "--format=json",
            stdin=far_end, stdout=far_end, stderr=far_end, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )  # fmt: skip
        os.close(far_end)
        self.unread = b""
        self.read_until("promsel> ")

    def read_until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.terminal], [], [], harness.TIMEOUT_S)[0], self.unread
            self.unread += os.read(self.terminal, 4096)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def press(self, keys):
        """First lets the shell fall asleep, as it does only to wait for a key or an answer."""
        while Path(f"/proc/{self.process.pid}/stat").read_text().split()[2] in "RD":
            time.sleep(0.005)
        os.write(self.terminal, keys.encode())

    def type(self, keys, prompt="promsel> "):
        """Returns all that is shown before the next prompt."""
        self.press(keys)
        return self.read_until(f"\n{prompt}")

    def rows(self, keys):
        self.press(keys)
        self.read_until('"rows":')
        return harness.parse_json('{"rows":' + self.read_until("\npromsel> "))["rows"]

    def leave(self, keys):
        self.press(keys)
        assert self.process.wait(harness.TIMEOUT_S) == 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def test_the_shell_edits_and_outlives_errors(either, tmp_path):
    with Shell(either, tmp_path) as shell:
        shell.type("SELECT\tid, '東京' FROM sales\n", "     ... ")
        assert shell.rows("WHERE city = 'Tromsø';\n") == [[2, "東京"]]
        assert JOIN_ERROR.replace(JOIN, f"{JOIN};") in shell.type(f"{JOIN};\n").replace("\r", "")
        for command in ["\\dt\n", ".tables\n"]:
            assert "SHOW TABLES" in shell.type(command)
        shell.type("SELECT 'dropped\n", "     ... ")
        shell.type("\x03")
        shell.type("SELECT 1 AS\n", "     ... ")
        assert shell.rows("exit;\n") == [[1]]
        shell.leave("\x04")


def test_the_shell_keeps_its_history(shop, tmp_path):
    with Shell(shop.cli, tmp_path) as first, Shell(shop.cli, tmp_path) as second:
        first.type("SELECT 'é東' -- a comment\n", "     ... ")
        assert first.rows("|| 'x';\n") == [["é東x"]]
        assert second.rows("SELECT 2;\n") == [[2]]
        first.leave("\\q\n")
        second.leave("QUIT;\n")
    assert (tmp_path / "promsel/sql-history").stat().st_mode & 0o077 == 0
    with Shell(shop.cli, tmp_path) as shell:
        assert shell.rows("\x1b[A\x1b[A\n") == [["é東x"]]
        shell.leave("exit\n")


def test_the_shell_reads_the_latest_data(cli, tmp_path):
    cli.run("load", "t", "-", stdin="n\n1\n")
    with Shell(cli, tmp_path) as shell:
        assert shell.rows("SELECT sum(n) FROM t;\n") == [[1]]
        cli.run("load", "t", "-", "--append", stdin="n\n2\n")
        assert shell.rows("SELECT sum(n) FROM t;\n") == [[3]]
        shell.leave("\x04")


def test_ctrl_c_stops_a_statement_but_not_the_shell(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(harness.TIMEOUT_S)
        cli = harness.Cli("--server", f"127.0.0.1:{silent.getsockname()[1]}")
        with Shell(cli, tmp_path) as shell:
            shell.press("SELECT 1; SELECT 2;\n")
            with silent.accept()[0]:
                assert "the statement was stopped" in shell.type("\x03")
            shell.leave("\x04")
