"""MkDocs hooks: the README and the changelog as pages, and equations as MathML."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parent.parent
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for page, source in {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}.items():
        text = (_ROOT / source).read_text().replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    files.append(File.generated(config, "LICENSE", abs_src_path=str(_ROOT / "LICENSE")))
    return files


def on_page_content(content: str, **_: object) -> str:
    """Browsers draw MathML themselves, so the site needs no script for it."""

    def mathml(match: re.Match) -> str:
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return _EQUATION.sub(mathml, content)
