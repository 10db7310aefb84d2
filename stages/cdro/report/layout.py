"""What all of our web pages share."""

import base64
import html
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cdro.core.text import percent


def fill(template: Path, **values: object) -> str:
    """The `template` extends `layout`."""
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.globals |= {
        "percent": percent,
        "encoded": lambda f: base64.b64encode(f.getvalue()).decode(),
    }
    files = Path(__file__).with_suffix(".html"), template
    layout, page = (jinja.from_string(file.read_text("utf-8")) for file in files)
    # A file's name may not be UTF-8.
    return page.render(layout=layout, **values).encode(errors="replace").decode()


def in_frame(page: str) -> str:
    """For a notebook. A frame keeps the page's styles to itself."""
    style = "width: 100%; height: 45rem; border: 0"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
