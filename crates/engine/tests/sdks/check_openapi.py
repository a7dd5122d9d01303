"""Checks the requests on standard input against Alpaca's OpenAPI files: paths, parameters and bodies."""

import json
import re
import sys
from pathlib import Path

from jsonschema import Draft202012Validator


def resolved(spec, node):
    while "$ref" in node:
        steps, node = node["$ref"].split("/")[1:], spec
        for step in steps:
            node = node[step]
    return node


def schema_faults(spec, schema, value):
    validator = Draft202012Validator({**schema, "components": spec["components"]})
    return [error.message for error in validator.iter_errors(value)]


def typed(schema, text):
    parse = {"integer": json.loads, "boolean": json.loads, "array": lambda items: items.split(",")}
    return parse.get(schema.get("type"), str)(text)


def faults_in(spec, path, request):
    operation = path[request["method"].lower()]
    declared = [resolved(spec, each) for each in path.get("parameters", []) + operation.get("parameters", [])]
    declared = {each["name"]: each for each in declared if each["in"] == "query"}
    yield from (
        f"no {name}" for name, each in declared.items() if each.get("required") and name not in request["query"]
    )
    for name, text in request["query"].items():
        if name not in declared:
            yield f"unknown parameter {name}"
            continue
        schema = resolved(spec, declared[name]["schema"])
        yield from schema_faults(spec, schema, typed(schema, text))
    if request["body"] is not None:
        schema = resolved(spec, resolved(spec, operation["requestBody"])["content"]["application/json"]["schema"])
        yield from schema_faults(spec, schema, request["body"])
        yield from (f"unknown field {name}" for name in request["body"] if name not in schema["properties"])


given = json.load(sys.stdin)
specs = [json.loads(file.read_text()) for file in sorted(Path(given["folder"]).glob("*.json"))]
paths = sorted(((name, spec) for spec in specs for name in spec["paths"]), key=lambda path: "{" in path[0])
operations, faults = set(), set()
for request in given["requests"]:
    name, spec = next(path for path in paths if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path[0]), request["path"]))
    operations.add((request["method"], name))
    faults.update(f"{request['method']} {name}: {fault}" for fault in faults_in(spec, spec["paths"][name], request))
json.dump({"operations": len(operations), "faults": sorted(faults)}, sys.stdout)
