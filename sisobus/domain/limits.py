"""The stated limits. Each is refused by name."""

from sisobus.domain.errors import Refused

MIB = 1024 * 1024
TEXT_BYTES = MIB
REQUEST_BYTES = 16 * MIB
BATCH_MESSAGES = 10_000
INBOX_MESSAGES = 100_000
KEY_CHARACTERS = 200
WAIT_SECONDS = 7 * 24 * 3600


def text_too_large(most: int = TEXT_BYTES) -> Refused:
    return Refused(
        "text_too_large",
        f"The text is over the limit of {most // MIB} MiB a message. Put it in a file and send the path.",
    )


def request_too_large() -> Refused:
    return Refused("request_too_large", "The request is over the limit of 16 MiB. Send it as several smaller ones.")


def invalid_text() -> Refused:
    return Refused("invalid_text", "The text is not valid UTF-8. Convert it, for example with iconv.")


def body_of(text: str) -> bytes:
    body = text.encode()
    if not body:
        raise Refused("empty_text", "The text is empty. Give some text, or '-' to read it from standard input.")
    if len(body) > TEXT_BYTES:
        raise text_too_large()
    return body
