"""/docs: the OpenAPI description as a page, with nothing fetched from outside."""

from typing import Any

import jinja2


def reference_page(openapi: dict[str, Any]) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["type_name"] = _type_name
    return environment.get_template("reference.html").render(
        openapi=openapi, schemas=openapi["components"]["schemas"]
    )


def _type_name(schema: dict[str, Any]) -> str:
    """A JSON schema in a few words, such as "list of Sheet"."""
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type_name, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(schema["enum"])
    if "prefixItems" in schema:
        return f"[{', '.join(map(_type_name, schema['prefixItems']))}]"
    if "items" in schema:
        return f"list of {_type_name(schema['items'])}"
    if "contentMediaType" in schema or schema.get("format") == "binary":
        return "file"
    return schema.get("type", "anything")
