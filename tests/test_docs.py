"""The manual's code runs and prints what it shows, its links resolve, and its lists are whole."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import rewardrate as rr

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page, language):
    """Each fenced block, with the number of lines before it."""
    text = read(page)
    return [
        (text.count("\n", 0, match.start(2)), match[2])
        for match in FENCE.finditer(text)
        if match[1] == language
    ]


def run(page):
    """Run a page's Python blocks in one namespace, and report where its doctests differ."""
    names, report = {"__name__": "__main__"}, []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    for line, code in blocks(page, "python"):
        if ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
            test.globs = names  # The parser would have copied them.
            runner.run(test, out=report.append, clear_globs=False)
        else:
            exec(compile("\n" * line + code, page, "exec"), names)
    return "".join(report)


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", read(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    try:
        report = run(page)
    finally:
        pyplot.close("all")
    assert not report, report


def test_a_wrong_output_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```python\n>>> x + 1\n3\n```\n")
    assert re.search(r"line 6.*Expected:\s+3\s+Got:\s+2", run(page), re.DOTALL)


def test_no_block_escapes_by_its_label_or_indentation():
    for page in PAGES:
        assert "```" not in FENCE.sub("", read(page)), page.name
        for language, code in FENCE.findall(read(page)):
            assert language == "python" or not (language.startswith("py") or ">>>" in code), code


def test_relative_links_resolve():
    broken = [
        f"{page.name} -> {path.name} {anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(README)}


def test_ci_runs_the_readmes_test_command():
    (command,) = [code.strip() for _, code in blocks(README, "sh") if "pytest" in code]
    assert command in read(ROOT / ".ci" / "run")


def test_the_api_page_lists_exactly_the_public_names():
    public = []
    for name in rr.__all__:
        member = getattr(rr, name)
        inside = inspect.ismodule(member)
        public += [f"{name}.{inner}" for inner in member.__all__] if inside else [name]
    first_cells = re.findall(r"^\| (`[^|]*)\|", read(ROOT / "docs" / "api.md"), re.MULTILINE)
    assert sorted(re.findall(r"`([^`]+)`", "".join(first_cells))) == sorted(public)
