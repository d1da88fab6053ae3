"""The manual as data: each page's blocks, inline code, links and anchors."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support.programs import ROOT

MARKER = re.compile(r"<!-- (not run|keeps running|file|dag|output)(?:: (.+))? -->\s*")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    marker: str | None
    """From the comment above it. CONTRIBUTING.md says what each one means."""
    argument: str | None

    @property
    def runs(self):
        return self.marker != "not run" and bool(self.marker or self.language in ("sh", "python"))


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text(encoding="utf-8")
        self._tokens = MarkdownIt().enable("table").parse(self.text)
        self._inline = [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [self._block(fence, above) for above, fence in self._pairs() if fence.type == "fence"]

    @property
    def inline_code(self):
        return [each.content for each in self._inline if each.type == "code_inline"]

    @property
    def relative_links(self):
        links = (each.attrs.get("href") or each.attrs.get("src") for each in self._inline)
        return [link for link in links if link and "://" not in link]

    @property
    def anchors(self):
        """As GitHub makes them."""
        headings = (token.content for above, token in self._pairs() if above.type == "heading_open")
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def _pairs(self):
        return zip(self._tokens, self._tokens[1:], strict=False)

    def _block(self, fence, above):
        marked = MARKER.fullmatch(above.content) if above.type == "html_block" else None
        marker, argument = marked.groups() if marked else (None, None)
        return Block(f"{self.name}:{fence.map[0] + 1}", fence.info, fence.content, marker, argument)


PAGES = [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
