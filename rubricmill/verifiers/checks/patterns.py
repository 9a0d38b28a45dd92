"""Checks whose cost the response decides: regular expressions and JSON Schemas.

They run in a process that can be killed, and a response that uses up the time fails.
"""

import json
import math
import re
from typing import Any

from pydantic import Field, field_validator

from rubricmill.verifiers.checks.constraint import Constraint
from rubricmill.verifiers.checks.formats import parse_json
from rubricmill.verifiers.workers import Overran, Workers

_MOST_REPEATS = 1_000_000
_workers = Workers("rubricmill.verifiers.checks.patterns:decide", seconds=1)


def decide(kind: str, constraint: Any, response: str) -> bool | None:
    """Runs in the worker. None where the response is too much to decide."""
    try:
        if kind == "pattern":
            import regex

            return bool(regex.search(constraint, response))
        from jsonschema.validators import validator_for
        from referencing import Registry

        # With a registry of its own, the validator fetches no `$ref` from the network.
        return bool(validator_for(constraint)(constraint, registry=Registry()).is_valid(parse_json(response)))
    except (ValueError, ArithmeticError, RecursionError, MemoryError):
        return None


def _decided(kind: str, constraint: object, response: str) -> bool | None:
    try:
        result: bool | None = _workers.call(kind, constraint, response.strip())
    except Overran:
        return None
    return result


def _compiled(pattern: str) -> str:
    import regex

    # The library unrolls counted repeats as it compiles, which no time limit would cover.
    of_groups = math.prod(int(count) or 1 for count in re.findall(r"\)\{(\d+)", pattern))
    innermost = max(map(int, re.findall(r"[^)]\{(\d+)", pattern)), default=1)
    if of_groups * innermost > _MOST_REPEATS:
        raise ValueError("its counted repeats are too large")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"it is no regular expression ({error})") from None
    return pattern


class Matches(Constraint, name="regex:matches"):
    """has a match for the regular expression `{pattern}`."""

    pattern: str = Field(min_length=1)
    _valid = field_validator("pattern")(_compiled)

    def holds(self, response: str) -> bool:
        return _decided("pattern", self.pattern, response) is True


class Avoids(Constraint, name="regex:avoids"):
    """has no match for the regular expression `{pattern}`."""

    pattern: str = Field(min_length=1)
    _valid = field_validator("pattern")(_compiled)

    def holds(self, response: str) -> bool:
        return _decided("pattern", self.pattern, response) is False


def _references(schema: object) -> list[str]:
    if isinstance(schema, dict):
        own = [target for key in ("$ref", "$dynamicRef") if isinstance(target := schema.get(key), str)]
        return own + _references(list(schema.values()))
    return [target for item in schema for target in _references(item)] if isinstance(schema, list) else []


class JsonSchema(Constraint, name="json:schema"):
    """is JSON and nothing else, and fits the JSON Schema {schema}."""

    json_schema: dict[str, Any] = Field(alias="schema")

    @field_validator("json_schema", mode="before")
    @classmethod
    def _valid(cls, schema: Any) -> Any:
        from jsonschema import SchemaError
        from jsonschema.validators import validator_for
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        schema = json.loads(schema) if isinstance(schema, str) else schema
        if not isinstance(schema, dict):
            raise ValueError("it must be a JSON object")
        try:
            validator_for(schema).check_schema(schema)
            resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
            for target in _references(schema):
                resolver.lookup(target)
        except SchemaError as error:
            raise ValueError(f"it is no JSON Schema ({error.message})") from None
        except Unresolvable as error:
            raise ValueError(f"`{error.ref}` is not inside the schema, and nothing is fetched") from None
        return schema

    def holds(self, response: str) -> bool:
        return _decided("schema", self.json_schema, response) is True
