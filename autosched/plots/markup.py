"""The parts of a page. Each takes plain text and escapes it, and gives HTML."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from autosched.files import first_bytes

_LONGEST_LISTING, _BRIEF_LISTING = 200_000, 20_000
_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 68em;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
p, figure { max-width: 54em }
h1 { font-size: 1.6em; line-height: 1.25 }
h2 { font-size: 1.15em; margin-top: 2em; border-bottom: 1px solid #ddd }
pre { background: #f6f6f6; padding: .8em; font-size: 12.5px; white-space: pre-wrap }
figure { margin: 2em 0; break-inside: avoid }
img { display: block; width: 100%; max-width: 50em; margin: auto }
figcaption { color: #555; font-size: .9em; margin-top: .5em }
summary { cursor: pointer; font-family: monospace; margin: .4em 0 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }
th, td { padding: .3em .55em; text-align: right; border-bottom: 1px solid #ddd;
         overflow-wrap: normal; vertical-align: top }
th { vertical-align: bottom }
td { white-space: nowrap }
th:first-child, td:first-child, .long { text-align: left }
.long { white-space: normal; overflow-wrap: anywhere; min-width: 11em }
.warning { border-left: 4px solid #D55E00; background: #fdf3ec; padding: .5em .8em }
"""
_HEAD = (
    '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
)
"""It tells our pages from other files. Stored pages have it too, so it must not change."""


def is_page(path: Path) -> bool:
    """Whether the file is one that `page` has made."""
    return first_bytes(path, len(_HEAD)) == _HEAD.encode()


def page(title: str, parts: Iterable[str]) -> str:
    return (
        f"{_HEAD}<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f"<h1>{escape(title)}</h1>\n" + "\n".join(filter(None, parts)) + "\n</body>\n</html>\n"
    )


def section(title: str, parts: Iterable[str]) -> str:
    body = "\n".join(filter(None, parts))
    return body and f"<h2>{escape(title)}</h2>\n{body}"


def paragraph(text: str) -> str:
    return text and f"<p>{escape(text)}</p>"


def warning(text: str) -> str:
    return f'<p class="warning">{escape(text)}</p>'


def code(text: str) -> str:
    return text and f"<pre>{escape(text)}</pre>"


def listing(name: str, text: str | None, is_open: bool = False, is_brief: bool = False) -> str:
    if not text:
        return ""
    if len(text) > (longest := _BRIEF_LISTING if is_brief else _LONGEST_LISTING):
        text = f"{text[:longest]}\n… the rest is in {name}"
    tag = "<details open>" if is_open else "<details>"
    return f"{tag}<summary>{escape(name)}</summary>{code(text)}</details>"


def figure(content: bytes, format: str, caption: str) -> str:
    source = f"data:{_TYPES[format]};base64,{b64encode(content).decode()}"
    image = f'<img alt="{escape(caption)}" src="{source}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are empty are left out."""
    kept = [n for n in range(len(titles)) if any(row[n] for row in rows)]
    is_long = [any(len(row[n]) > 32 for row in rows) for n in range(len(titles))]

    def line(tag: str, cells: Sequence[str]) -> str:
        opening = {False: f"<{tag}>", True: f'<{tag} class="long">'}
        parts = (f"{opening[is_long[n]]}{escape(cells[n])}</{tag}>" for n in kept)
        return f"<tr>{''.join(parts)}</tr>"

    lines = "\n".join([line("th", titles), *(line("td", row) for row in rows)])
    return f'<div class="table"><table>\n{lines}\n</table></div>' if kept else ""
