"""Repair the C that the Thrift 0.17 compiler generates for an IDL's structs.

Usage: patch_generated.py INPUT OUTPUT FIX=COUNT...

Every fix must match exactly COUNT times, so that a compiler whose output has changed fails the
build and cannot bring a fault back unnoticed.
"""

import re
import sys
from pathlib import Path

# name: (pattern, replacement)
FIXES = {
    # A finalizer never calls its parent's, which leaks 48 bytes for each struct.
    "finalize": (
        r"(_finalize \(GObject \*object\)\n\{\n.*?\n)\}\n",
        r"\1  G_OBJECT_CLASS (g_type_class_peek (THRIFT_TYPE_STRUCT))->finalize (object);\n}\n",
    ),
    # Two threads that meet a type at once both register it.
    "register": (
        r"static GType type = 0;\s+if \(type == 0\)(.*?)type = (g_type_register_static [^;]*);",
        r"static gsize type = 0;\n\n  if (g_once_init_enter (&type))\1"
        r"g_once_init_leave (&type, \2);",
    ),
    # A binary field that is sent twice frees its GByteArray with g_free(), which aborts.
    "binary": (
        r"g_free(\([\w>-]+\);[^;]*;\s*\}\s*if \(\(ret = thrift_protocol_read_binary )",
        r"g_byte_array_unref\1",
    ),
    # A number in a list is read into the heap, and leaks if the read fails.
    "number": (
        r"(\w+)\* (_elem\d+) = g_new \(\1, 1\);((?:[^;]*;){3}\s*)g_free \(\2\);",
        r"\1 \2[1];\3",
    ),
}


def patch(source: str, counts: dict[str, int]) -> str:
    """Apply every fix, or exit with the reason."""
    if "g_hash_table_new" in source:
        sys.exit(
            "the IDL has a map or a set: generated code drops entries with binary keys and "
            "writes in quadratic time; use a list, or add fixes for both"
        )
    for name, (pattern, replacement) in FIXES.items():
        source, count = re.subn(pattern, replacement, source, flags=re.DOTALL)
        if count != counts[name]:
            sys.exit(
                f"fix '{name}' matched {count} times, not {counts[name]}; if the IDL has changed, "
                "update thrift/CMakeLists.txt; if the Thrift compiler has, review the fix"
            )
    return source


def main() -> None:
    """Patch the file named on the command line."""
    source, target, *expected = sys.argv[1:]
    counts = {name: int(count) for name, count in (item.split("=") for item in expected)}
    Path(target).write_text(patch(Path(source).read_text("utf-8"), counts), "utf-8")


if __name__ == "__main__":
    main()
