"""Tokens. One names the log that knows it, so checking it is one lookup; only its hash is stored."""

import hashlib
import secrets


def mint(log: str) -> str:
    return f"sb.{log}.{secrets.token_hex(20)}"


def log_of(token: str) -> str:
    return token.removeprefix("sb.").partition(".")[0]


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
