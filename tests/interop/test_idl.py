"""Our IDLs say of each method, field and enum just what HBase's generated classes do."""

import json
import subprocess

import pytest

import harness


def type_of(owner, role=""):
    """The compiler's JSON gives a type as KINDTypeId and, unless it is a scalar, KINDType."""
    key = f"{role}Type" if role else "type"
    kind, detail = owner[f"{key}Id"], owner.get(key)
    if kind in ("list", "set"):
        return f"{kind}<{type_of(detail, 'elem')}>"
    if kind == "map":
        return f"map<{type_of(detail, 'key')},{type_of(detail, 'value')}>"
    if kind in ("struct", "union", "exception"):
        return detail["class"]
    return "binary" if kind == "string" else kind


def field_facts(owner, fields):
    for field in fields:
        shape = f"{field['key']} {field['required']} {type_of(field)}"
        yield f"field {owner}.{field['name']} {shape} = {field.get('default', 0)}"


def facts(idl):
    """As java/WireFacts.java prints them."""
    for enum in idl["enums"]:
        yield from (f"enum {enum['name']}.{m['name']} = {m['value']}" for m in enum["members"])
    for struct in idl["structs"]:
        kind = "union" if struct["isUnion"] else "exception" if struct["isException"] else "struct"
        yield f"{kind} {struct['name']}"
        yield from field_facts(struct["name"], struct["fields"])
    for service in idl["services"]:
        yield f"service {service['name']}"
        for method in service["functions"]:
            name = method["name"]
            yield f"method {name}" + " oneway" * method["oneway"]
            yield from field_facts(f"{name}_args", method["arguments"])
            yield from field_facts(f"{name}_result", method["exceptions"])
            if (returned := type_of(method, "return")) != "void":
                yield f"field {name}_result.success 0 req_out {returned} = 0"


@pytest.mark.parametrize(("version", "n_methods"), [(1, 47), (2, 50)])
def test_idl_matches_hbase(java, tmp_path, version, n_methods):
    idl = harness.ROOT / "thrift" / f"hbase{version}.thrift"
    subprocess.run(["thrift", "--gen", "json", "-out", tmp_path, idl], check=True)
    ours = set(facts(json.loads((tmp_path / f"{idl.stem}.json").read_text())))
    theirs = set(
        subprocess.check_output(java("WireFacts", f"THRIFT{version}"), text=True).splitlines()
    )
    assert sum(fact.startswith("method ") for fact in theirs) == n_methods
    assert ours == theirs
