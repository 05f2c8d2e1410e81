"""MkDocs hooks that let the same Markdown read well as files and as a site."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
# Pages outside docs/, and their places in the site.
OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, place in OUTSIDE.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point relative links at the site's own pages. A link to a source file becomes plain text.

    A link to a file that does not exist is left alone, so that a strict build fails on it.
    """
    folder = Path(str(page.file.abs_src_path)).parent

    def relinked(link: re.Match[str]) -> str:
        text, path, anchor = link.groups()
        if not (target := (folder / path).resolve()).exists():
            return link[0]
        name = target.relative_to(ROOT.resolve()).as_posix()
        if name not in OUTSIDE and not name.startswith("docs/"):
            return text
        place = OUTSIDE.get(name, name.removeprefix("docs/"))
        return f"[{text}]({posixpath.relpath(place, posixpath.dirname(page.file.src_uri) or '.')}{anchor})"

    return re.sub(r"\[([^\[\]]+)\]\(([^)#:\s]+)([^):\s]*)\)", relinked, markdown)
