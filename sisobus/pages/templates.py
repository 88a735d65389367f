"""Filling in a template. Every value stays text, and a page runs no style or script but its own."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sisobus.domain.text import printable


def _shown(value: object) -> object:
    return printable(value.replace("\r\n", "\n")) if type(value) is str else value


@cache
def _inline(*names: str) -> Markup:
    return Markup("".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names))


def _by_hash(source: str) -> Markup:
    return Markup("'sha256-{}'").format(base64.b64encode(hashlib.sha256(source.encode()).digest()).decode())


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_environment.globals["inline"] = _inline
_environment.filters.update(by_hash=_by_hash, grouped="{:,}".format)


def render(template_name: str, **values: object) -> str:
    return _environment.get_template(template_name).render(values)
