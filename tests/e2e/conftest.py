"""Fixtures for the end-to-end tests. harness.py has the classes that they hand out."""

import re
from contextlib import ExitStack

import happybase
import pytest

import harness
from cluster_rig import Cluster, Etcd
from import_rig import Tables
from kafka_rig import Kafka
from product_service import ProductService
from view_rig import SALES

# Those that compute take turns with those that wait for leases.
LONGEST_FIRST = [
    "cluster_nodes", "crashes", "kafka_chaos", "cluster_random", "kafka", "cluster_chaos", "page",
    "random_sql", "deploy", "random_queries", "random_changes",
]  # fmt: skip


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="the seed of the random tests")
    parser.addoption("--rounds", type=int, default=1, help="makes the random tests N times as long")


def pytest_collection_modifyitems(items):
    """A long file that began last would leave the other workers idle."""
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def pytest_report_header(config):
    return f"program: {harness.BINARY}, seed: {config.getoption('seed')}"


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("seed")


@pytest.fixture(scope="session")
def rounds(pytestconfig):
    return pytestconfig.getoption("rounds")


def fail_on_reports(directory):
    """Fails with the sanitizer reports in `directory`, and removes them so each is told once."""
    reports = sorted(directory.iterdir())
    text = "\n".join(report.read_text(errors="replace") for report in reports)
    for report in reports:
        report.unlink()
    # All that the leak checker says if its process is killed while it works.
    if re.sub(r"==\d+==Unable to get registers from thread \d+\.", "", text).strip():
        pytest.fail(f"a promsel process left a sanitizer report:\n{text}", pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory):
    """Sends every child's reports to one folder, however it is started and however it exits.

    Beside ASan, GCC's UBSan can only write to stderr; it aborts, and ASan logs the abort.
    """
    directory = tmp_path_factory.mktemp("sanitizer-reports")
    options = f"log_path={directory}/report:exitcode=86"
    with pytest.MonkeyPatch.context() as patch:
        # The leak checker crashes if it tracks the thread-local data of GIO's TLS module.
        asan = "detect_leaks=1:handle_abort=1:intercept_tls_get_addr=0"
        patch.setenv("ASAN_OPTIONS", f"{options}:{asan}")
        patch.setenv("UBSAN_OPTIONS", f"{options}:abort_on_error=1:print_stacktrace=1")
        patch.setenv("TSAN_OPTIONS", options)
        patch.setenv("G_SLICE", "always-malloc")
        patch.setenv("G_DEBUG", "fatal-criticals")
        patch.setenv("no_proxy", "127.0.0.1")
        yield directory
    fail_on_reports(directory)


@pytest.fixture(autouse=True)
def clean_run(sanitizer_reports, tmp_path, monkeypatch):
    """Runs each test in its own folder, and fails it if a sanitizer spoke meanwhile."""
    monkeypatch.chdir(tmp_path)
    yield
    fail_on_reports(sanitizer_reports)


@pytest.fixture
def data_dir(tmp_path):
    """A data directory that does not exist yet."""
    return tmp_path / "data"


@pytest.fixture
def cli(data_dir):
    """The command line on data_dir: cli.run("load", "t", path), cli.rows("t{}", "--by", "c")."""
    return harness.Cli("--data", data_dir)


@pytest.fixture
def write(tmp_path):
    """write(name, text or bytes) makes a file, byte for byte, and returns its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def serve(data_dir):
    """serve(*flags, data=data_dir, env=None) starts a Server that must stop cleanly."""
    with ExitStack() as servers:
        yield lambda *args, data=data_dir, env=None: servers.enter_context(
            harness.Server(data, *args, env=env)
        )


@pytest.fixture
def server(serve):
    """A server on data_dir; server.cli is the command line aimed at it."""
    return serve()


@pytest.fixture
def etcd(tmp_path):
    """A running etcd that holds nothing."""
    with Etcd(tmp_path / "etcd") as started:
        yield started


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture
def kafka(broker):
    """A running broker without topics: make_cluster(kafka=kafka.address)."""
    broker.reset()
    return broker


@pytest.fixture
def make_cluster(tmp_path_factory):
    """make_cluster(nodes=3, shards=6, replicas=2, ...) starts a Cluster that must stop cleanly."""
    with ExitStack() as clusters:
        yield lambda **settings: clusters.enter_context(
            Cluster(tmp_path_factory.mktemp("cluster"), **settings)
        )


@pytest.fixture(scope="session")
def idl(tmp_path_factory):
    """The generated Python modules, idl.Selector and idl.ttypes; see harness.thrift_client()."""
    return harness.generate_thrift_client(tmp_path_factory.mktemp("thrift-client"))


@pytest.fixture(scope="session")
def idl1(tmp_path_factory):
    """The same for HBase's thrift1: idl1.Hbase and idl1.ttypes."""
    return harness.generate_thrift_client(tmp_path_factory.mktemp("hbase1-client"), "hbase1")


@pytest.fixture(scope="session")
def idl2(tmp_path_factory):
    """The same for HBase's thrift2: idl2.THBaseService and idl2.ttypes."""
    return harness.generate_thrift_client(tmp_path_factory.mktemp("hbase2-client"), "hbase2")


@pytest.fixture
def thrift1(idl1, server):
    """An open thrift1 client of `server`."""
    with harness.thrift_client(idl1, server.hbase_port) as client:
        yield client


@pytest.fixture
def thrift2(idl2, server):
    """An open thrift2 client of `server`."""
    with harness.thrift_client(idl2, server.hbase2_port) as client:
        yield client


@pytest.fixture
def happy(server):
    """A happybase connection to `server`."""
    connection = happybase.Connection("127.0.0.1", server.hbase_port, harness.TIMEOUT_S * 1000)
    yield connection
    connection.close()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real-world sample files, which is kept beside the checkout."""
    if not harness.SHARED_DATA.is_dir():
        pytest.skip(f"the sample files are not at {harness.SHARED_DATA}")
    return harness.SHARED_DATA


@pytest.fixture
def products():
    with ProductService() as service:
        yield service


@pytest.fixture
def serve_views(serve, write, products):
    """serve_views(config, table=CSV, ...) is a server with those tables, or else sales."""

    def start(config, env=None, **tables):
        path = write("views.conf", config.replace("URL", products.url))
        server = serve("--config", path, env=env)
        for name, text in (tables or {"sales": SALES}).items():
            server.cli.run("load", name, write(f"{name}.csv", text))
        return server

    return start


@pytest.fixture
def tables_at(idl2):
    """tables_at(server) opens a thrift2 client."""
    with ExitStack() as clients:
        yield lambda server: Tables(
            idl2, clients.enter_context(harness.thrift_client(idl2, server.hbase2_port))
        )
