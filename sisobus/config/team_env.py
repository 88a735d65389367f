"""A team's own variables, which is where its secrets belong."""

from dotenv import dotenv_values

from sisobus.config.home import Home
from sisobus.domain.errors import Refused


def team_env(home: Home, team: str) -> dict[str, str]:
    path = home.team_env(team)
    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError as error:
        raise Refused("invalid_text", f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if any("\0" in f"{name}{value}" for name, value in values.items()):
        raise Refused("invalid_text", f"{path} holds a NUL character, which no variable can. Save it as plain UTF-8.")
    return {name: value for name, value in values.items() if value is not None and not name.startswith("SISOBUS_")}


def readable_env(home: Home, team: str) -> dict[str, str]:
    """For those who must go on without it. A spawn says what is wrong with the file."""
    try:
        return team_env(home, team)
    except (Refused, OSError):
        return {}
