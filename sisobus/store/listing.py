"""Finding keys without holding up the server."""

from sisobus.store.connection import Store


async def keys_like(store: Store, pattern: str) -> set[str]:
    cursor, found = b"0", set[str]()
    while True:
        cursor, keys = await store.call("SCAN", cursor, "MATCH", pattern, "COUNT", 1000)
        found.update(key.decode(errors="replace") for key in keys)
        if cursor == b"0":
            return found
