"""The programs in examples/, against a real server."""

import os
import socket
import subprocess
import sys

import pytest

import harness
from certificates import Authority

EXAMPLES = harness.ROOT / "examples"
HEADER = "day,order_id,city,product,amount\n"
ODD_CITY = "O'Fallon\"} OR 1=1 -- \\"
READ_TOKEN, WRITE_TOKEN = "read-0123456789abcdef", "write-0123456789abcdef"
# No double holds the sums of the pearls.
SALES = HEADER + (
    "2025-11-14,1,Tromsø,pearls,9007199254740993.01\n"
    "2025-11-14,2,Tromsø,pearls,10.10\n"
    "2025-11-14,3,Tromsø,crème,9.95\n"
    "2025-11-14,4,Tromsø,crème,9.94\n"
    "2025-11-14,5,Tromsø,,20.00\n"
    '2025-11-14,6,"O\'Fallon""} OR 1=1 -- \\",tea,12.30\n'
)


def run(*argv, **env):
    path = f"{harness.BINARY.parent}:{os.environ['PATH']}"
    return subprocess.run(
        list(map(str, argv)),
        env={**os.environ, "PATH": path, "LC_ALL": "C.UTF-8", **env},
        capture_output=True,
        encoding="utf-8",
        timeout=harness.TIMEOUT_S,
        check=False,
    )


def build(*argv):
    done = run(*argv)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        server.cli.run("load", "sales", "-", stdin=SALES)
        yield server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A shop with tokens and TLS. In the environment `trust`, each example trusts it."""
    folder = tmp_path_factory.mktemp("guarded")
    authority, store = Authority(folder, "authority"), folder / "trusted.p12"
    password = "public"
    build(
        "keytool",
        "-importcert",
        "-noprompt",
        "-file",
        authority.cert,
        "-keystore",
        store,
        "-storepass",
        password,
    )
    (folder / "tokens").write_text(f"read {READ_TOKEN}\nwrite {WRITE_TOKEN}\n")
    harness.run(
        "load",
        "sales",
        "-",
        "--data",
        folder / "data",
        "--key",
        "order_id",
        "--partition-by",
        "day",
        stdin=SALES,
    )
    flags = ["--tokens", folder / "tokens", *authority.issue("shop").flags()]
    with harness.Server(folder / "data", *flags) as server:
        server.trust = {
            "PROMSEL_TLS_CA": str(authority.cert),
            "SSL_CERT_FILE": str(authority.cert),
            "JDK_JAVA_OPTIONS": f"-Djavax.net.ssl.trustStore={store} "
            f"-Djavax.net.ssl.trustStorePassword={password}",
        }
        yield server


@pytest.fixture
def closed_port():
    """A port that is ours and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="module", params=["python", "java", "go"])
def client(request, tmp_path_factory, shop):
    """client(city, least amount, server=shop, port=its own, VARIABLE=value) runs an example."""
    out = tmp_path_factory.mktemp(request.param)
    if request.param == "python":
        build("thrift", "--gen", "py", "-out", out, harness.ROOT / "thrift/promsel.thrift")
        argv = ["env", f"PYTHONPATH={out}", sys.executable, EXAMPLES / "top_products.py"]
    elif request.param == "java":
        java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        path = ["-cp", f"/usr/share/java/gson.jar:{out}"]
        javac = [*java, "--module", "jdk.compiler/com.sun.tools.javac.Main"]  # a JRE has it too
        build(*javac, *path, "-Xlint:all", "-Werror", "-d", out, EXAMPLES / "TopProducts.java")
        argv = [*java, *path, "TopProducts"]
    else:
        build("go", "build", "-o", out, EXAMPLES / "top_products.go")
        argv = [out / "top_products"]

    def ask(*args, server=shop, port=None, **env):
        if request.param == "python":
            return run(*argv, f"127.0.0.1:{port or server.thrift_port}", *args, **env)
        scheme = "http" if server is shop else "https"
        return run(*argv, f"{scheme}://127.0.0.1:{port or server.http_port}", *args, **env)

    return ask


def test_a_client_keeps_every_digit(client):
    done = client("Tromsø", "9.95")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "pearls\t2\t9007199254741003.11",
        "(none)\t1\t20.00",
        "crème\t1\t9.95",
        "total\t9007199254741033.06",
    ]


def test_a_client_passes_any_text_as_a_value(client):
    assert client(ODD_CITY, "0").stdout == "tea\t1\t12.30\ntotal\t12.30\n"
    assert client("Atlantis", "0").stdout == "total\t0.00\n"


def test_a_client_shows_the_servers_error(client):
    done = client("Tromsø", "plenty")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("invalid_argument: ")
    assert "plenty" in done.stderr


def test_a_client_exits_75_without_a_server(client, closed_port):
    done = client("Tromsø", "0", port=closed_port)
    assert (done.returncode, done.stdout) == (75, "")
    assert "unavailable: " in done.stderr


def test_a_client_sends_its_token_over_tls(client, guarded):
    done = client(ODD_CITY, "0", server=guarded, PROMSEL_TOKEN=READ_TOKEN, **guarded.trust)
    assert done.stdout == "tea\t1\t12.30\ntotal\t12.30\n", done.stderr
    done = client(ODD_CITY, "0", server=guarded, PROMSEL_TOKEN="not-" + READ_TOKEN, **guarded.trust)
    assert (done.returncode, done.stdout) == (1, "")
    assert "refused: " in done.stderr


@pytest.fixture
def export(write):
    def write_export(day, amounts, totals):
        rows = (f"{day},{number},Oslo,tea,{amount}\n" for number, amount in enumerate(amounts))
        write(f"exports/sales-{day}.csv", HEADER + "".join(rows))
        write(f"exports/sales-{day}.totals", totals)

    return write_export


def nightly(address, day, **env):
    return run(EXAMPLES / "nightly-load.sh", address, "exports", day, **{"PAUSE_S": "0", **env})


def days(server):
    reply = server.query("sales", metrics=["sum(amount)"], group_by=["day"], order_by=["day"])
    return reply["version"], {day: str(amount) for day, amount in reply["rows"]}


def test_the_nightly_load_can_be_repeated_and_corrected(server, export):
    export("2025-11-14", ["1", "2"], "count=2\r\n\r\nsum(amount)=3")
    export("2025-11-15", ["0.10", "0.20"], "sum(amount)=0.30\n")
    for day in ["2025-11-14", "2025-11-14", "2025-11-15", "2025-11-14", "2025-11-15"]:
        assert nightly(server.address, day).returncode == 0
    assert days(server) == (2, {"2025-11-14": "3.00", "2025-11-15": "0.30"})

    export("2025-11-14", ["1", "2.50"], "sum(amount)=3.50\n")
    assert nightly(server.address, "2025-11-14").returncode == 0
    assert days(server) == (3, {"2025-11-14": "3.50", "2025-11-15": "0.30"})


def test_repeating_the_nightly_load_undoes_no_write(server, export):
    export("2025-11-14", ["1", "2", "4"], "count=3\n")
    assert nightly(server.address, "2025-11-14").returncode == 0
    server.cli.run("delete", "sales{amount=1}", "--purge")
    server.cli.run("delete", "sales{amount=2}")
    assert nightly(server.address, "2025-11-14").returncode == 0
    assert days(server) == (1, {"2025-11-14": "4.00"})


def test_the_nightly_load_publishes_no_doubtful_export(server, export, write):
    def refusal():
        done = nightly(server.address, "2025-11-15")
        assert "trying again" not in done.stderr
        assert days(server) == (1, {"2025-11-14": "1.00"})
        return done.returncode, done.stderr

    export("2025-11-14", ["1"], "count=1\n")
    nightly(server.address, "2025-11-14")
    status, message = refusal()
    assert status == 75 and "has not finished" in message

    export("2025-11-15", ["1", "2"], "count=2\nsum(amount)=3.01")
    status, message = refusal()
    assert status == 1 and "3.01" in message

    export("2025-11-15", ["1", "2"], "\n")
    status, message = refusal()
    assert status == 1 and "is empty" in message

    export("2025-11-15", [], "count=1\n")
    write("exports/sales-2025-11-15.csv", HEADER + "2025-11-14,9,Oslo,tea,5\n")
    status, message = refusal()
    assert status == 1 and "2025-11-14" in message


def test_the_nightly_load_gives_up_with_75(export, closed_port):
    export("2025-11-14", ["1"], "count=1\n")
    done = nightly(f"127.0.0.1:{closed_port}", "2025-11-14", ATTEMPTS="3")
    assert (done.returncode, done.stderr.count("trying again in")) == (75, 2)


def test_the_nightly_load_tries_again_when_a_reply_is_lost(server, export, write):
    export("2025-11-14", ["1"], "count=1\n")
    loses_first_reply = write(
        "bin/promsel",
        f'#!/bin/sh\n"{harness.BINARY}" "$@" || exit\n[ -e lost ] || {{ touch lost; exit 75; }}\n',
    )
    loses_first_reply.chmod(0o755)
    path = f"{loses_first_reply.parent}:{os.environ['PATH']}"
    done = nightly(server.address, "2025-11-14", PATH=path)
    assert (done.returncode, done.stderr.count("trying again in")) == (0, 1)
    assert days(server) == (1, {"2025-11-14": "1.00"})


def test_the_nightly_load_needs_a_token_that_writes(guarded, export):
    export("2025-11-15", ["1"], "count=1\n")
    for token, status in [(READ_TOKEN, 1), (WRITE_TOKEN, 0)]:
        done = nightly(guarded.address, "2025-11-15", PROMSEL_TOKEN=token, **guarded.trust)
        assert done.returncode == status, done.stderr
