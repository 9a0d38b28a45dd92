"""The JSON Schema that a server or the embedded model is given for the shape of a reply."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

_BOUNDS = {"minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"}
_BOUNDS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


@lru_cache(maxsize=256)
def schema_of(shape: type[BaseModel]) -> Schema:
    """In OpenAI's strict form: every field is required, and no other is allowed."""
    return _rewritten(shape.model_json_schema(), _strict) | {"title": shape.__name__}


def without_bounds(schema: Schema) -> Schema:
    """For servers that know fewer keywords. The bounds are still enforced when the reply is read."""
    return _rewritten(schema, lambda node: {key: node[key] for key in node if key not in _BOUNDS})


def without_long_bounds(schema: Schema) -> Schema:
    """llama.cpp makes no grammar from a bound of 2,000 or more, and then answers unconstrained."""

    def shorter(node: Schema) -> Schema:
        return {key: node[key] for key in node if key not in ("maxLength", "maxItems") or node[key] < 2000}

    return _rewritten(schema, shorter)


def _strict(node: Schema) -> Schema:
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    node = {key: value for key, value in node.items() if key not in ("title", "default")}
    if "properties" in node:
        node |= {"required": list(node["properties"]), "additionalProperties": False}
    return node


def _rewritten(node: Schema, rewrite: Callable[[Schema], Schema]) -> Schema:
    node = rewrite(node)
    for key in {"properties", "$defs"} & node.keys():
        node[key] = {name: _rewritten(child, rewrite) for name, child in node[key].items()}
    for key in {"anyOf", "oneOf", "allOf", "prefixItems"} & node.keys():
        node[key] = [_rewritten(child, rewrite) for child in node[key]]
    if isinstance(node.get("items"), dict):
        node["items"] = _rewritten(node["items"], rewrite)
    return node
