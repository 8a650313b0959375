"""The same random calls get the same replies from promsel as from HBase: see java/Differential."""

import re
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import happybase

import harness


def differential(java, hbase_ports, promsel_ports, *args):
    sides = (",".join(map(str, ports)) for ports in (hbase_ports, promsel_ports))
    return java("Differential", *sides, *args)


def test_replies_agree(java, hbase_ports, server, pytestconfig, capfd):
    args = [pytestconfig.getoption(name) for name in ("seed", "calls", "round")]
    ports = server.hbase_port, server.hbase2_port
    command = differential(java, hbase_ports, ports, *(arg for arg in args if arg is not None))
    idle = happybase.Connection("127.0.0.1", server.hbase_port)
    with capfd.disabled():
        code = subprocess.call(command)
    assert idle.client.getTableRegions(b"missing") == [], "minutes of silence cost nothing"
    idle.close()
    assert code == 0, "see above; --seed and --round play a difference again"


@contextmanager
def misquoting(port):
    """A port that relays to `port`, and spoils one word wherever a reply has it."""

    def relay(source, sink, spoil):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                sink.sendall(spoil(data))
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                threading.Thread(target=relay, args=(self.request, upstream, bytes)).start()
                relay(upstream, self.request, lambda data: data.replace(b"apple", b"apply"))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        threading.Thread(target=listener.serve_forever).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


def test_one_wrong_byte_is_a_difference(java, hbase_ports, server):
    with misquoting(server.hbase_port) as port:
        command = differential(java, hbase_ports, (port, server.hbase2_port), 1, 0, 1)
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert re.search(r"--seed 1 --round 1.*\n  call: +thrift1.*\n.*apple.*\n.*apply", done.stdout)


def test_every_tolerance_is_documented():
    source = (Path(__file__).with_name("java") / "Tolerance.java").read_text()
    page = (harness.ROOT / "docs" / "hbase-differences.md").read_text()
    documented = set(re.findall(r"(?m)^\| `([A-Z_]+)` ", page))
    assert set(re.findall(r"(?m)^  ([A-Z_]+),$", source)) == documented != set()
