"""Tells Schemathesis what to send as the bodies that it has no serializer for."""

import schemathesis
from hypothesis import strategies

WASM_HEADER = b"\0asm\1\0\0\0"

schemathesis.openapi.media_type(
    "application/wasm", strategies.binary(max_size=64).map(lambda rest: WASM_HEADER + rest)
)


@schemathesis.serializer("application/x-protobuf")
def as_bytes(_context: schemathesis.SerializationContext, value: object) -> bytes:
    """These are malformed bodies. tests/protobuf.rs sends whole messages."""
    return ascii(value).encode()
