"""The committed OpenAPI document, as the clients must cover it."""

import json
import re

import httpx

from checks.servers.stack import ROOT

DOCUMENT = json.loads((ROOT / "openapi/openapi.json").read_text())
OPERATIONS = {
    operation["operationId"]: {**operation, "method": method.upper(), "path": path}
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
}


def example(name, media_type="application/json"):
    return OPERATIONS[name]["requestBody"]["content"][media_type]["example"]


def upload(name):
    return example(name, "multipart/form-data")


def everything_offered():
    """Each operation, with each of its query parameters and parts, and its Idempotency-Key."""
    offered = set()
    for name, operation in OPERATIONS.items():
        parameters = operation.get("parameters", [])
        form = operation.get("requestBody", {}).get("content", {}).get("multipart/form-data")
        offered |= {
            (name, p["name"]) for p in parameters if p["in"] == "query" or p["name"] == "Idempotency-Key"
        }
        offered |= {(name, None), *((name, part) for part in (form["schema"]["properties"] if form else ()))}
    return offered


def everything_used(requests):
    """The same, from requests given as (method, URL, the names of their parts and their Idempotency-Key)."""
    used = set()
    for method, url, others in requests:
        url = httpx.URL(url)
        (name,) = (
            name
            for name, operation in OPERATIONS.items()
            if operation["method"] == method
            and re.fullmatch(re.sub(r"{\w+}", "[^/]+", operation["path"]), url.path)
        )
        used |= {(name, thing) for thing in (None, *url.params, *others)}
    return used
