"""What the OpenAPI document needs to read as a reference, beyond what FastAPI puts in it."""

from typing import Any

from dpvar_service import examples
from dpvar_service.uploads import MULTIPART

_SPEC = {field: value for field, value in examples.RELEASE.items() if field not in ("counts", "geographies")}
_COUNTS = "town,age,count\neast,child,310\neast,adult,1069\nwest,child,3\nwest,adult,14\n"

# By operation. A file's part is shown as its text.
_UPLOADS: dict[str, dict[str, Any]] = {
    "create_release": {"spec": _SPEC, "counts": [_COUNTS], "geographies": "town\neast\nwest\n"},
    "inspect_upload": {"counts": [_COUNTS]},
    "annotate": {"file": "GEO_ID,P1_001N\n0400000US56,576851\n", "spec": {"confidence": 0.95}},
    "read_areas": {
        "assignment": "town,district\neast,1\nwest,1\n",
        "spec": {"geography": "town", "area": "district"},
    },
    "summarize_districts": {
        "plan": "town,district\neast,1\nwest,2\n",
        "other_plan": "town,district\neast,2\nwest,1\n",
        "spec": {"groups": examples.DISTRICTS["groups"], "among": "everyone"},
    },
    "import_replicates": {
        "replicates": [
            "town,age,count\neast,child,312\neast,adult,1064\nwest,adult,15\n",
            "town,age,count\neast,child,305\neast,adult,1070\nwest,child,6\nwest,adult,12\n",
        ],
        "spec": examples.QUERIES,
    },
    "estimate_from_tabulated": {
        "replicates": "query,geography,replicate,count\ntotal,west,0,17\ntotal,west,1,15\ntotal,west,2,18\n",
        "spec": {"confidence": 0.95},
    },
}
_UPLOADS["summarize_publication_districts"] = _UPLOADS["summarize_districts"]


def complete(document: dict[str, Any]) -> None:
    """Adds the uploads' examples, and the descriptions that pydantic drops for repeating their type's."""
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if "$ref" in field and "description" not in field:
                field["description"] = schemas[field["$ref"].rpartition("/")[2]]["description"]
    for operations in document["paths"].values():
        for operation in operations.values():
            if example := _UPLOADS.get(operation["operationId"]):
                form = operation["requestBody"]["content"][MULTIPART]
                form["example"] = example
                if "$ref" in (spec := form["schema"]["properties"]["spec"]):
                    # "Try it out" fills a part in from its own example, or else with random text.
                    spec["example"] = example["spec"]
