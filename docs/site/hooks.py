"""MkDocs's hooks: the pages that come from outside docs/, and the links to them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
PYTHON_NAMES = """open Dataset Loader connect start Daemon Reader Pass Slot Batch Column Jagged
Vocabulary Transform Table WorkingSet get_include errors"""
OUTSIDE = r"\]\(\.\./([^)#]+)"

_COMMENT = re.compile(r"/\*(.*?)\*/\s*", re.DOTALL)
_PLUMBING = re.compile(r'#(pragma|include|if|endif|define SF_API)|extern "C"')


def c_reference(header: Path) -> Iterator[str]:
    """Each paragraph of a header is a comment, declarations, or the one and then the others."""
    yield f"# {header.name}"
    for paragraph in re.split(r"\n\n(?=\S)", header.read_text()):
        comment = _COMMENT.match(paragraph)
        text = re.sub(r"(?m)^ \* ?", "", comment[1]).strip() if comment else ""
        code = paragraph[comment.end() :] if comment else paragraph
        if text.startswith("----"):
            yield f"## {text.strip('- ')}"
            text = ""
        if _PLUMBING.match(code):
            code = ""
        names = re.findall(r"(?m)^} (\w+);|^\w.*?\b(sf_\w+)\(", code)
        if names:
            yield f"### {', '.join(dict.fromkeys(map(''.join, names)))}"
        yield re.sub(r"([*_<\[])", r"\\\1", text)
        if code:
            yield f"```c\n{code.replace('SF_API ', '').rstrip()}\n```"


def on_files(files: Any, config: Any) -> None:
    readme = re.sub(r"\]\((?!https?:)", "](../", (ROOT / "README.md").read_text())
    pages = {
        "index.md": readme.replace("](../docs/", "]("),
        "reference-python.md": "# Python\n\n"
        + "\n\n".join(f"::: slotfeed.{name}" for name in PYTHON_NAMES.split()),
    }
    for header in ROOT.glob("lib/include/*.h"):
        pages[f"{header.name}.md"] = "\n\n".join(c_reference(header))
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    linked = {
        path
        for page in files.documentation_pages()
        for path in re.findall(OUTSIDE, page.content_string)
    }
    for path in linked:
        files.append(File.generated(config, f"source/{path}", abs_src_path=str(ROOT / path)))


def on_page_markdown(markdown: str, **page: Any) -> str:
    markdown = re.sub(r"\]\(\.\./lib/include/(\w+\.h)", r"](\1.md", markdown)
    return re.sub(OUTSIDE, r"](source/\1", markdown)
