"""The JSON structures that endpoints and pages send, with one module for each workflow stage.

These structs, and not the workflow's results, define the wire format. `from_result` copies a
workflow result attribute by attribute, and `field(name=...)` gives the JSON key where it differs
from the attribute name. Types of the documented record format, such as `Span`, are embedded as
they are. A struct's docstring is its description in the OpenAPI document.
"""
