"""The claims by name. Each is a function without arguments that returns a Finding."""

CLAIMS: dict[str, str] = {
}
