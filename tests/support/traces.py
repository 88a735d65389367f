"""Searching every byte of a folder and of a Redis for a secret, with none of the product's code."""

import gzip
import os
from pathlib import Path


def in_files(secret, *folders):
    found = []
    for folder in folders:
        for above, _, names in os.walk(folder):
            for path in (Path(above, name) for name in names):
                try:
                    content = path.read_bytes() if path.is_file() else b""
                except FileNotFoundError:
                    continue
                if (start := content.find(b"\x1f\x8b\x08")) >= 0:
                    try:
                        content += gzip.decompress(content[start:])
                    except (OSError, EOFError, gzip.zlib.error):
                        content += gzip.zlib.decompressobj(31).decompress(content[start:]) if "pages" in above else b""
                if secret.lower().encode() in content.lower():  # The search index folds case.
                    found.append(str(path.relative_to(folder)))
    return sorted(found)


def in_redis(secret, redis):
    read = {
        b"stream": redis.xrange,
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"none": str,
    }
    slow = ["the slow log"] * (secret in repr(redis.slowlog_get(-1)))
    return slow + [key.decode() for key in redis.scan_iter() if secret in repr(read[redis.type(key)](key))]
