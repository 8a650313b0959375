"""Reads docker/Dockerfile, for the tests that follow it without a Docker engine."""

import json
from dataclasses import dataclass, field

import harness


@dataclass
class Stage:
    base: str
    steps: list[tuple[str, str]] = field(default_factory=list)  # such as ("USER", "etcd")

    def last(self, instruction: str) -> str:
        """What follows the last such instruction; "" if there is none."""
        return dict(self.steps).get(instruction, "")

    def command(self, instruction: str) -> list[str]:
        """The words of ENTRYPOINT, CMD or HEALTHCHECK, which must be given as a JSON list."""
        text = self.last(instruction)
        return list(json.loads(text[text.index("[") :])) if text else []


def read_stages() -> dict[str, Stage]:
    """By name, in order. The last is the one that is built by default."""
    text = (harness.ROOT / "docker" / "Dockerfile").read_text()
    stages: dict[str, Stage] = {}
    for line in text.replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "FROM":
            base, _, name = rest.split()
            stage = stages[name] = Stage(base)
        elif line and not line.startswith("#"):
            stage.steps.append((instruction, rest))
    return stages
