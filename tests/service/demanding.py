"""Small requests that ask for much, for any operation of the OpenAPI document.

Values come from the schemas, at their extremes. Random text would be refused before any work, so releases,
queries and files are made to fit each other, and other text is taken from the release's own names.
"""

import gzip
import json
from dataclasses import dataclass
from itertools import product

from dpvar.census.geography import AREA_KINDS
from dpvar.census.states import POPULATIONS
from dpvar.census.vocabulary import LEVELS
from dpvar_service.document import document

MAX_BYTES = 2**16
SCHEMAS = document()["components"]["schemas"]
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, methods in document()["paths"].items()
    for method, operation in methods.items()
}
SHAPES = [(2,), (7, 2), (63, 2, 2), (2,) * 11, (50, 50), (10,) * 6, (2,) * 23, (1500,), (200, 200, 200)]
NOISES = [{"noise": "geometric", "epsilon": 1}, {"noise": "gaussian", "rho": 0.1}]
PRESETS = {
    "census-2020-pl94": ("race", ["white", "black"]),
    "census-2020-dhc": ("sex", ["male", "female"]),
    "census-2020-pl94-units": ("occupancy", ["occupied", "vacant"]),
    "census-2020-dhc-units": ("occupancy", ["occupied", "vacant"]),
}


@dataclass
class Table:
    shape: tuple
    fan_out: tuple

    def __post_init__(self):
        self.attributes = {f"a{i}": [str(c) for c in range(size)] for i, size in enumerate(self.shape)}
        self.levels = [f"g{i}" for i in range(len(self.fan_out))]
        self.leaves = list(product(*(map(str, range(size)) for size in self.fan_out)))

    def ids(self, depth):
        return sorted({"/".join(leaf[:depth]) for leaf in self.leaves})

    def row(self, rng, leaf):
        cell = {name: rng.choice(categories) for name, categories in self.attributes.items()}
        return {**dict(zip(self.levels, leaf, strict=True)), **cell, "count": rng.choice([1, 5, 10**6])}

    def release(self, rng, mechanism):
        return {
            "levels": self.levels,
            "attributes": [{"name": name, "categories": some} for name, some in self.attributes.items()],
            "mechanism": {"neighbors": "bounded", **rng.choice(NOISES), **mechanism},
            "counts": [self.row(rng, leaf) for leaf in self.leaves],
        }


class CensusTable(Table):
    """Under a 2020 preset, where a few rows can stand for a great many blocks."""

    def __init__(self, rng):
        self.preset, attribute = rng.choice(list(PRESETS.items()))
        self.attributes = dict([attribute])
        kinds = [LEVELS[:depth] for depth in range(1, 6)] + [kind.levels for kind in AREA_KINDS.values()]
        self.levels = list(rng.choice([*kinds, *[LEVELS, LEVELS[:4]] * 3]))
        scattered = rng.choice([1, 60, 1000])

        def code(level, i):
            if level in AREA_KINDS:
                return str(1 + i).zfill(AREA_KINDS[level].width)[-AREA_KINDS[level].width :]
            state, county = (
                sorted(POPULATIONS)[i // 60 if scattered > 60 else 4],
                1 + 2 * (i % scattered % 60),
            )
            codes = {"state": state, "county": f"{county:03}", "tract": f"{100 + i:06}"}
            return (codes | {"block_group": self.block[0], "block": self.block})[level]

        self.block = rng.choice(["1000", "9999"])
        count = rng.choice([1, 1, 10, 300])
        self.leaves = sorted({tuple(code(level, i) for level in self.levels) for i in range(count)})
        self.size = 10 ** rng.uniform(0, rng.choice([4, 7, 7, 15]))

    def row(self, rng, leaf):
        return super().row(rng, leaf) | {"count": round(self.size * rng.random())}

    def release(self, rng, _=None):
        rows = [self.row(rng, leaf) for leaf in self.leaves]
        mechanism = {"type": "preset", "name": self.preset, "nonnegative": rng.random() < 0.9}
        fields = {"attributes": [{"name": name} for name in self.attributes], "mechanism": mechanism}
        if len(rows) <= 10 and rng.random() < 0.3:
            column = {rng.choice(["tract_total", "county_total", "housing_units"]): round(10 * self.size)}
            fields["geographies"] = [
                dict(zip(self.levels, leaf, strict=True)) | column for leaf in self.leaves
            ]
        return {"levels": self.levels, "counts": rows, "test_data": True, **fields}


class Demands:
    """`table` is that of the stored release and job that `ids` name, until a request brings its own."""

    def __init__(self, rng, table, ids):
        self.rng, self.table, self.ids = rng, table, ids

    def request(self, name):
        """The arguments of `httpx.Client.build_request`."""
        method, path, operation = OPERATIONS[name]
        request = {"method": method, "params": {}}
        for parameter in operation.get("parameters", ()):
            key = parameter["name"]
            if parameter["in"] == "path":
                path = path.replace(
                    f"{{{key}}}", self.ids.get(key) or str(self.value(parameter["schema"], key))
                )
            elif parameter["in"] == "query" and (parameter["required"] or self.rng.random() < 0.4):
                request["params"][key] = self.value(parameter["schema"], key)
        if body := operation.get("requestBody"):
            kind, content = self.rng.choice(sorted(body["content"].items()))
            if kind == "application/json":
                request["json"] = self.body(content)
            else:
                request["files"] = self.files(content["schema"])
        return request | {"url": path}

    def body(self, content):
        made = self.value(content["schema"], "")
        if "release" not in content.get("example", ()):
            return made if self.rng.random() < 0.9 else content.get("example", {}) | made
        made = {key: value for key, value in made.items() if key not in ("release", "release_id")}
        inline = self.rng.random() < 0.6
        source = {"release": self.release()} if inline else {"release_id": self.ids["release_id"]}
        return made | source | {"queries": self.queries()}

    def value(self, schema, name):
        rng = self.rng
        if "$ref" in schema:
            model = schema["$ref"].rpartition("/")[2]
            maker = {"ReleaseSpec": self.release, "Query": self.query, "RowOperand": self.query}.get(model)
            return maker() if maker else self.value(SCHEMAS[model], name)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self.value(rng.choice([one for one in choices if one.get("type") != "null"]), name)
        if "enum" in schema or "const" in schema:
            return rng.choice(schema.get("enum") or [schema["const"]])
        match schema.get("type"):
            case "object":
                fields, required = schema.get("properties", {}), schema.get("required", ())
                chosen = [key for key in fields if key in required or rng.random() < 0.2]
                return {key: self.value(fields[key], key) for key in chosen}
            case "array" if name == "queries":
                return self.queries()
            case "array":
                return self.repeated(
                    lambda: self.value(schema.get("items", {}), name), schema.get("maxItems", 999)
                )
            case "integer" | "number":
                low = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1e-9)
                high = schema.get("maximum", schema.get("exclusiveMaximum", 2**62) - 1e-9)
                number = min(max(rng.choice([low, 0.9, 8, 1000, 100_000, high]), low), high)
                return round(number) if schema["type"] == "integer" else number
            case "boolean":
                return rng.random() < 0.5
        return self.word(name)

    def word(self, name):
        table = self.table
        kinds = {
            "level": table.levels,
            "geograph": table.ids(len(table.levels)),
            "attribute": list(table.attributes),
        }
        fitting = [words for kind, words in kinds.items() if kind in name]
        return self.rng.choice(self.rng.choice(fitting or [*kinds.values(), ["q0", "", "x" * 200]]))

    def repeated(self, make, most):
        """One, a few, or as many as fit, under different names."""
        first, room = make(), MAX_BYTES // 3
        count = min(self.rng.choice([1, 1, 3, most]), most, max(room // (len(json.dumps(first)) + 16), 1))
        items = [first, *(first if count > 3 else make() for _ in range(count - 1))]
        named = isinstance(first, dict) and "name" in first
        return [item | {"name": f"q{i}"} for i, item in enumerate(items)] if named else items

    def some_attributes(self):
        names = list(self.table.attributes)
        return self.rng.sample(names, self.rng.choice([0, 1, len(names) // 2, len(names)]))

    def release(self):
        rng = self.rng
        if rng.random() < 0.3:
            self.table = CensusTable(rng)
            return self.table.release(rng)
        self.table = Table(rng.choice(SHAPES), rng.choice([(1,), (3, 4), (150,), (2, 2, 2, 2, 2)]))
        margins = self.repeated(lambda: {"name": "", "by": self.some_attributes()}, 63)
        topdown = {
            "type": "topdown",
            "measurements": [*margins, {"name": "detailed", "by": list(self.table.attributes)}],
            "invariants": [
                {"level": "g0", "by": self.some_attributes()} for _ in range(rng.choice([0, 1, 2]))
            ],
        }
        strategy = rng.choice(
            ["hierarchical", "wavelet", "identity", {"margins": [m["by"] for m in margins]}]
        )
        others = [{"type": "matrix", "strategy": strategy}, {"type": "independent"}]
        return self.table.release(rng, rng.choice([topdown, *others]) | {"nonnegative": rng.random() < 0.5})

    def queries(self):
        return self.repeated(self.query, 1000)

    def query(self):
        rng, table = self.rng, self.table
        depth, by = rng.randint(1, len(table.levels)), self.some_attributes()
        level, ids = {"level": table.levels[depth - 1]}, table.ids(depth)
        areas = self.repeated(lambda: {"name": "", "members": [rng.choice(ids)]}, 10_000)
        places = rng.choice([{}, level, level | {"geographies": [rng.choice(ids)]}, {"areas": areas}])
        axis, categories = next(iter(table.attributes.items()))
        terms = self.repeated(lambda: {"weight": 2, "where": {axis: categories[:1]}}, 1000)
        quantile = {"by": [a for a in by if a != axis], "quantile": {"attribute": axis, "probability": 0.5}}
        statistics = [
            {"share_of": {}},
            {"ratio_to": {"by": []}},
            {"minus": {"by": []}},
            {"sum": terms},
            quantile,
        ]
        return {"name": "q", "by": by, **places, **rng.choice([{}, {}, {}, *statistics])}

    def files(self, schema):
        fields = schema["properties"]
        parts = [
            key
            for key in sorted(fields, reverse=True)
            if key in schema["required"] or self.rng.random() < 0.5
        ]
        return [(key, self.part(key, fields[key])) for key in parts]

    def part(self, name, schema):
        if "$ref" not in schema and name != "spec":
            return self.file(name)
        spec = self.value(schema, name) if "$ref" in schema else self.release()
        if self.rng.random() < 0.8:
            spec.pop("counts", None)
        return json.dumps(spec).encode()

    def file(self, name):
        rng, table = self.rng, self.table
        rows = [table.row(rng, leaf) for leaf in table.leaves[: rng.choice([2, 1000])]]
        if name == "replicates":
            first, last = rng.choice([0, 1]), rng.choice([2, 100_000, 1_000_000])
            rows = [row | {"replicate": number} for row in rows for number in (first, last)]
        elif name == "geographies":
            rows = [{level: row[level] for level in table.levels} for row in rows]
        elif name != "counts":
            rows = [{"geoid": "/".join(leaf), "district": i} for i, leaf in enumerate(table.leaves)]
        header, *lines = (
            ",".join(map(str, line)) + "\n" for line in (rows[0], *(row.values() for row in rows))
        )
        return gzip.compress((header + "".join(lines) + lines[0] * rng.choice([0, 0, 0, 200_000])).encode())
