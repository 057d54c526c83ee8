# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual leads somewhere, and leaves out no page or command."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
import typer.main
from markdown_it import MarkdownIt

from nqlab.base.paths import PROJECT
from nqlab.cli import app

README = PROJECT / "README.md"
PAGES = [README, *sorted((PROJECT / "docs").rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    """Each relative link's file and anchor."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        if target := token.attrs.get("href") or token.attrs.get("src"):
            url = urlsplit(unquote(target))
            if not url.scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them from headings."""
    seen = Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def commands(group, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [README]
    for page in reached:
        reached += {file for file, _ in links(page) if file in PAGES} - set(reached)
    assert set(reached) == set(PAGES)


def test_the_table_of_commands_is_the_programs():
    """A row starts as in `nqlab run`, or `nqlab bundle export\\|import`."""
    page = (PROJECT / "docs/commands.md").read_text()
    listed = {
        f"{command} {verb}".strip()
        for command, verbs in re.findall(r"(?m)^\| `nqlab ([a-z]+) ?([a-z\\|]*)", page)
        for verb in verbs.split(r"\|")
    }
    assert listed == set(commands(typer.main.get_command(app)))


def test_the_example_workflow_reads_nothing_that_a_fork_cannot():
    workflow = (PROJECT / "docs/examples/github-actions.yml").read_text()
    assert re.findall(r"\$\{\{[^}]*\b(?:vars|secrets)\.\w+", workflow) == []
