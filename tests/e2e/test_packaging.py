"""packaging/: the configuration file, and what the Debian package and `cmake --install` leave."""

import gzip
import os
import re
import shlex
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

import harness

BUILD = harness.BINARY.parent
CONFIG = (harness.ROOT / "packaging/promsel.conf").read_text()
SETTINGS = dict(re.findall(r"^#([a-z][a-z0-9-]*) = ?(.*)$", CONFIG, re.MULTILINE))


def output(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def options_in(help_text):
    """Each option's meaning, by its name."""
    return dict(re.findall(r"^  --([a-z0-9-]+)\S* +(.*)$", help_text, re.MULTILINE))


def helps(*command):
    """The --help of each command below this one, by its name."""
    listed = re.search(r"^Commands:\n((?:.+\n)+)", harness.run(*command, "--help").stdout, re.M)
    for line in listed[1].splitlines() if listed else []:
        subcommand = (*command, line.split()[0])
        yield " ".join(subcommand), harness.run(*subcommand, "--help").stdout
        yield from helps(*subcommand)


@pytest.fixture(scope="module")
def serve_options():
    options = options_in(harness.run("serve", "--help").stdout)
    del options["config"]
    return options


def test_the_configuration_file_lists_the_options_of_serve(serve_options):
    advice = [
        f"add these two lines, with the default after the =:\n# {meaning}.\n#{name} ="
        for name, meaning in serve_options.items()
        if name not in SETTINGS
    ] + [f"remove #{name}, which serve lacks" for name in SETTINGS if name not in serve_options]
    if advice:
        pytest.fail("In packaging/promsel.conf,\n" + "\n".join(advice), pytrace=False)
    assert [line for line in CONFIG.splitlines() if line and not line.startswith("#")] == []


def test_the_configuration_file_has_the_defaults_that_help_states(serve_options):
    stated = {
        name: default[1]
        for name, meaning in serve_options.items()
        if (default := re.search(r"[Dd]efault (\d[\w.]*)", meaning))
    }
    assert stated["http-port"] == "9180"
    for name, default in stated.items():
        assert SETTINGS.get(name) == default, f"packaging/promsel.conf needs: #{name} = {default}"


def test_a_server_starts_with_the_defaults_uncommented(serve, write):
    alone = CONFIG.partition("## Cluster")[0]
    config = write("promsel.conf", re.sub(r"^#(\S+ = .)", r"\1", alone, flags=re.MULTILINE))
    assert "\nresult-cache = " in config.read_text()
    assert serve("--config", config).http("GET", "/healthz").status == 200


@pytest.fixture(scope="module")
def plain_build():
    cache = BUILD / "CMakeCache.txt"
    if not cache.exists() or re.search(r"^PROMSEL_SANITIZE:STRING=.", cache.read_text(), re.M):
        pytest.skip("only a build without sanitizers is installed")
    return BUILD


@pytest.fixture(scope="module")
def package(plain_build, tmp_path_factory):
    """The package, unpacked: its files, and its control files in DEBIAN."""
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", plain_build / "CPackConfig.cmake", "-B", folder, umask=0o077)
    (deb,) = folder.glob("promsel_*.deb")
    output("dpkg-deb", "--raw-extract", deb, folder / "root")
    return folder / "root"


def do_the_main_job(root, unit, monkeypatch):
    """Loads, serves with the unit's own command, queries and opens the page."""
    command = re.search(r"^ExecStart=(.*)$", unit.read_text(), re.MULTILINE)[1]
    program, serve, option, config = shlex.split(command)
    assert (serve, option) == ("serve", "--config")
    monkeypatch.setattr(harness, "BINARY", Path(f"{root}{program}"))
    assert not Path.cwd().is_relative_to(harness.ROOT)

    sales = "at,city,amount\n2025-11-14T23:30:00Z,Oslo,0.10\n2025-11-14T12:00:00Z,Oslo,0.20\n"
    harness.run("load", "sales", "-", "--timezone", "Europe/Oslo", stdin=sales)
    with harness.Server(Path("promsel-data"), option, f"{root}{config}") as server:
        assert server.cli.rows('sales{city="Oslo"}', "--metric", "sum(amount)") == [
            [Decimal("0.30")]
        ]
        by_day = server.query("sales", group_by=["day(at)"])["rows"]
        assert by_day == [["2025-11-14", 1], ["2025-11-15", 1]]
        page = server.http("GET", "/").body.decode()
        script = re.search(r'<script[^>]* src="([^"]+)"', page)[1]
        assert server.http("GET", "/" + script.lstrip("./")).status == 200


def test_the_package_does_the_main_job(package, monkeypatch):
    do_the_main_job(package, package / "usr/lib/systemd/system/promsel.service", monkeypatch)


def test_the_package_declares_what_it_needs_and_keeps(package):
    depends = re.search(r"^Depends: (.*)", (package / "DEBIAN/control").read_text(), re.M)[1]
    assert {"adduser", "tzdata", "libc6", "libglib2.0-0"} <= set(depends.replace(",", "").split())
    assert (package / "DEBIAN/conffiles").read_text() == "/etc/promsel/promsel.conf\n"
    assert (package / "etc/promsel/promsel.conf").read_text() == CONFIG
    assert not (package / "var").exists(), "dpkg would remove what the package owns there"
    files = [path for top in ("etc", "usr") for path in (package / top).rglob("*")]
    assert [path for path in files if path.stat().st_mode & 0o777 not in (0o644, 0o755)] == []


@pytest.mark.parametrize("script, action", [("prerm", "remove"), ("postrm", "purge")])
def test_removing_the_package_deletes_no_data_or_user(package, write, script, action):
    """The scripts get a PATH on which every command only records that it was called."""
    text = (package / "DEBIAN" / script).read_text()
    for command in ["deb-systemd-invoke", "dpkg-statoverride", "rm", "systemctl"]:
        write(f"bin/{command}", f'#!/bin/sh\necho {command} "$@" >>calls\n').chmod(0o755)
    calls = write("calls", "")
    under_systemd = text.replace("/run/systemd/system", ".")
    output("/bin/sh", "-c", under_systemd, script, action, env={"PATH": os.path.abspath("bin")})
    assert "promsel.service" in calls.read_text()
    assert "/var" not in calls.read_text()


def test_the_man_page_names_every_command_and_option(package):
    page = gzip.decompress((package / "usr/share/man/man1/promsel.1.gz").read_bytes()).decode()
    text = re.sub(r"\\&|\\f.", "", page).replace("\\-", "-")
    sections = dict(
        re.findall(r"^\.SS promsel ([a-z -]+?) [\[A-Z].*\n((?:(?!\.S).*\n)*)", text, re.M)
    )
    commands = dict(helps())
    assert {"load", "cluster drain"} <= commands.keys() == sections.keys()
    for name, help_text in commands.items():
        named = re.findall(r"^\.TP\n--([a-z0-9-]+)", sections[name], re.MULTILINE)
        assert named == list(options_in(help_text)), f"man_page.py misreads the help of {name}"


def test_cmake_installs_what_does_the_main_job(plain_build, tmp_path, monkeypatch):
    prefix = tmp_path / "a prefix"
    output("cmake", "--install", plain_build, "--prefix", prefix)
    docs = prefix / "share/doc/promsel"
    for name in [
        "README.md",
        "docs/thrift.md",
        "thrift/promsel.thrift",
        "examples/nightly-load.sh",
    ]:
        assert (docs / name).read_bytes() == (harness.ROOT / name).read_bytes()
    assert (prefix / "share/promsel/thrift/hbase2.thrift").is_file()
    assert f"{prefix}/etc/promsel/promsel.conf" in (prefix / "share/man/man1/promsel.1").read_text()
    do_the_main_job("", prefix / "lib/systemd/system/promsel.service", monkeypatch)

    config = prefix / "etc/promsel/promsel.conf"
    config.write_text("threads = 1\n")
    output("cmake", "--install", plain_build, "--prefix", prefix)
    assert config.read_text() == "threads = 1\n"
