"""The public interfaces, as lines of text.

    python -m tests.promises.surface        adds what is new to the recorded lines, and removes nothing

A line is `OWNER offers FACT` or `OWNER demands FACT`. A program keeps working as long as no offer goes, and
no owner that it already uses makes a new demand.
"""

import dataclasses
import inspect
import json
import re
import sys
from pathlib import Path

import typer
from pydantic import BaseModel

import dpvar
from dpvar_service.cli import app
from dpvar_service.settings import ServiceSettings

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def python_lines():
    sys.path.insert(0, str(ROOT / "sdk" / "python"))
    import dpvar_client

    for package in (dpvar, dpvar_client):
        for name in package.__all__:
            yield f"{package.__name__} offers {name}"
            yield from _object_lines(f"{package.__name__}.{name}", getattr(package, name))


def _object_lines(owner, thing):
    if inspect.isfunction(thing):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            by_position = f" at {position}" * (parameter.kind <= parameter.POSITIONAL_OR_KEYWORD)
            plain = isinstance(parameter.default, bool | int | float | str | None)
            yield f"{owner} offers {parameter.name}{by_position}" + f" = {parameter.default!r}" * plain
            if parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                yield f"{owner} demands {parameter.name}"
    elif inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith("dpvar")]
        yield from (
            f"{owner} offers base {base.__name__}"
            for base in thing.__mro__[1:]
            if issubclass(base, Exception)
        )
        if issubclass(thing, BaseModel):
            yield from (f"{owner} offers {field}" for field in thing.model_fields)
            return
        fields = (
            [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        )
        declared = (name for base in own for name in (*vars(base), *inspect.get_annotations(base)))
        for name in {*fields, *declared}:
            if not name.startswith("_"):
                yield f"{owner} offers {name}"
            if not name.startswith("_") or (name == "__init__" and not fields):
                yield from _object_lines(f"{owner}.{name}", getattr(thing, name, None))


def command_lines():
    yield from (f"settings offers DPVAR_{name.upper()}" for name in ServiceSettings.model_fields)
    yield from _command_lines("dpvar", typer.main.get_command(app))


def _command_lines(owner, command):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        names = [f"argument {arguments.index(parameter)}"] if parameter in arguments else parameter.opts
        yield from (f"{owner} offers {name}" for name in names)
        yield from [f"{owner} demands {names[0]}"] * parameter.required
    for name, child in getattr(command, "commands", {}).items():
        yield f"{owner} offers {name}"
        yield from _command_lines(f"{owner} {name}", child)


def browser_lines():
    """The TypeScript client's exports and methods, and the portal element's hooks, from their sources."""
    sdk, element = ROOT / "sdk/typescript/src", ROOT / "web/src/element"
    for names in re.findall(r"export (?:type )?(?:{([^}]*)}|\* as (\w+))", (sdk / "index.ts").read_text()):
        yield from (f"client offers {name}" for name in re.findall(r"\w+", "".join(names)) if name != "type")
    methods = "".join((sdk / name).read_text() for name in ("operations.ts", "client.ts"))
    for name, parameters in re.findall(r"^  (?:async )?\*?(\w+)\((.*?)\)(?:: | {)", methods, re.M | re.S):
        yield f"client.Client offers {name}"
        while (flat := re.sub(r"{[^{}]*}|<[^<>]*>", "", parameters)) != parameters:
            parameters = flat
        for position, parameter in enumerate(filter(str.strip, parameters.split(","))):
            yield f"client.Client.{name} offers argument {position}"
            yield from [f"client.Client.{name} demands argument {position}"] * (
                not re.search("[?=]", parameter)
            )
    source = "".join(path.read_text() for path in sorted(element.glob("*.ts")))
    listed = " ".join(re.findall(r"(?:ATTRIBUTES|observedAttributes) = \[(.*?)\]", source, re.S))
    for kind, names in {
        "attribute": re.findall(r'"([\w-]+)"', listed),
        "part": re.findall(r'part: ["`](\w+)', source),
        "property": re.findall(r"--dpvar-[\w-]+", source),
        "event": re.findall(r'#announce\("([\w-]+)"', source),
    }.items():
        yield from (f"element offers {kind} {name}" for name in names)


def http_lines(document=None):
    document = document or json.loads((ROOT / "openapi" / "openapi.json").read_text())
    schemas = _Schemas(document["components"]["schemas"])
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            owner = f"{method.upper()} {path}"
            yield f"{owner} offers the name {operation['operationId']}"
            for parameter in operation.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                yield from [f"{owner} demands {name}"] * parameter.get("required", False)
                yield from schemas.lines(f"{owner} {name}", parameter["schema"], "request")
            for media, content in operation.get("requestBody", {}).get("content", {}).items():
                yield from schemas.lines(f"{owner} body {media}", content["schema"], "request")
            for status, reply in operation["responses"].items():
                for media, content in reply.get("content", {"nothing": {}}).items() if status < "300" else ():
                    yield f"{owner} offers {status} {media}"
                    yield from schemas.lines(f"{owner} {status} {media}", content.get("schema", {}), "reply")


class _Schemas:
    """A request offers each type that it accepts. A reply demands that the client handle each that it has."""

    def __init__(self, named):
        self.named, self.seen = named, set()

    def lines(self, owner, schema, side):
        verb = "offers" if side == "request" else "demands"
        for member in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from self.lines(owner, member, side)
        if name := schema.get("$ref", "").rpartition("/")[2]:
            yield f"{owner} offers {name}"
            if (name, side) not in self.seen:
                self.seen.add((name, side))
                yield from self.lines(f"{side} {name}", self.named[name], side)
        if "type" in schema:
            yield f"{owner} {verb} {schema['type']}"
        # Clients are told to expect new flags and interval names, so only losing a value is a break.
        values = schema.get("enum", [schema["const"]] if "const" in schema else [])
        yield from (f"{owner} offers {json.dumps(value)}" for value in values)
        for field, inner in schema.get("properties", {}).items():
            yield f"{owner} offers field {field}"
            yield from self.lines(f"{owner}.{field}", inner, side)
        required = "demands" if side == "request" else "offers"
        yield from (f"{owner} {required} always {field}" for field in schema.get("required", ()))
        inners = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", ())]
        for inner in inners:
            yield from self.lines(f"{owner}[]", inner, side) if isinstance(inner, dict) else ()
        if side == "request":
            limits = (*_FLOORS, *_CEILINGS, "pattern")
            yield from (f"{owner} demands {limit} {schema[limit]}" for limit in limits if limit in schema)
            yield from [f"{owner} offers default {json.dumps(schema.get('default'))}"] * ("default" in schema)


def breaks(promised, present):
    """The offers that are gone, and the new demands of owners that were there before."""

    def owner(line):
        return line.split(" offers ")[0].split(" demands ")[0]

    def loosens(line):
        subject, _, value = line.rpartition(" ")
        sign = subject.endswith(_CEILINGS) - subject.endswith(_FLOORS)
        earlier = (old.rpartition(" ")[2] for old in promised if sign and old.rpartition(" ")[0] == subject)
        return any(sign * (float(value) - float(old)) > 0 for old in earlier)

    owners = set(map(owner, promised))
    gone = [line for line in promised - present if " offers " in line]
    added = [line for line in present - promised if " demands " in line and owner(line) in owners]
    return sorted([*gone, *(line for line in added if not loosens(line))])


SURFACES = {"python": python_lines, "command": command_lines, "browser": browser_lines, "http": http_lines}


def recorded(name):
    path = HERE / f"{name}.txt"
    return set(path.read_text().splitlines()) if path.exists() else set()


if __name__ == "__main__":
    for surface, lines in SURFACES.items():
        before, now = recorded(surface), set(lines())
        if broken := breaks(before, now):
            sys.exit("\n".join(["This would break programs that work today:", *broken]))
        (HERE / f"{surface}.txt").write_text("".join(f"{line}\n" for line in sorted(before | now)))
