"""Certificates for the tests, made by the openssl program."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    cert: Path
    key: Path

    def flags(self, prefix: str = "tls") -> list[object]:
        return [f"--{prefix}-cert", self.cert, f"--{prefix}-key", self.key]


def make(folder: Path, name: str, *options: object) -> Identity:
    made = Identity(folder / f"{name}.pem", folder / f"{name}.key")
    command = [
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
        "-days", 2, "-subj", f"/CN={name}", "-out", made.cert, "-keyout", made.key, *options,
    ]  # fmt: skip
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return made


class Authority:
    def __init__(self, folder: Path, name: str) -> None:
        self._own = make(folder, name, "-addext", "keyUsage=critical,keyCertSign")
        self.cert = self._own.cert

    def issue(self, name: str, host: str = "IP:127.0.0.1") -> Identity:
        """For a server or a client. `host` is "IP:ADDRESS" or "DNS:NAME"."""
        return make(
            self.cert.parent, name, "-CA", self.cert, "-CAkey", self._own.key,
            "-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE",
        )  # fmt: skip

    def context(self, identity: Identity | None = None) -> ssl.SSLContext:
        """For a client that trusts only this authority."""
        context = ssl.create_default_context(cafile=self.cert)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        return context
