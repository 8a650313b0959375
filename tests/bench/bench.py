"""Times promsel beside DuckDB and ClickHouse. docs/benchmarks.md gives the method."""

import argparse
from importlib.metadata import version

import harness
import report
import workload
from arguments import Parser
from peers import N_THREADS
from processes import processor
from report import say
from rig import Rig
from sections import Sections

SECTIONS = ["load", "warm", "busy", "cold", "shapes", "scale"]
DOCS = harness.ROOT / "docs"


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add_list("--sections", SECTIONS)
    parser.add_list("--queries", workload.trades_queries(1))
    parser.add_list("--kernels", harness.KERNEL_FLAGS, ["avx512", "avx2"])
    parser.add("--large-records", 100_000_000, "its size in the section scale")
    parser.add("--budget", "1GiB", "the server's cache in the section scale")
    parser.add("--runs", 21, "timed runs of each query")
    parser.add("--seconds", 3.0, "the length of each timing in the section busy")
    parser.add_flag("--prepare", "fill the cache, and time nothing")
    parser.add_flag("--quick", "only promsel's warm times, unchecked")
    options = parser.parse_args()
    if options.quick and options.docs:
        parser.error("--quick checks no answer, so its figures cannot go into the docs")
    if not any(map(harness.cpu_supports, options.kernels)):
        parser.error("this processor runs none of those kernels; add --kernels portable")
    return options


def conditions(options: argparse.Namespace) -> str:
    engines = f"DuckDB {version('duckdb')}, ClickHouse {version('chdb-core')}"
    return f"*{options.records:,} records; {N_THREADS} cores of {processor()}; {engines}.*\n"


def main() -> None:
    options = parse_options()
    sections = Sections(Rig(options.build.resolve(), options.cache.resolve()), options)
    for name in set(options.kernels) - set(sections.kernels):
        say(f"this processor lacks {name}, so those kernels are not timed")
    if options.prepare:
        sections.prepare()
        return
    for name in ["quick"] if options.quick else [s for s in SECTIONS if s in options.sections]:
        say(f"section {name}")
        text = f"{getattr(sections, name)()}\n{conditions(options)}"
        print(f"## {name}\n\n{text}", flush=True)
        if options.docs:
            image = "![Median query times](benchmarks.svg)\n\n" if name == "warm" else ""
            report.fill_in(DOCS / "benchmarks.md", name, image + text)
        if name == "warm" and sections.chart:
            path = (DOCS if options.docs else options.build) / "benchmarks.svg"
            path.write_text(sections.chart)
            say(f"the chart is {path}")


if __name__ == "__main__":
    main()
