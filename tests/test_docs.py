"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path
from unittest import mock

import pytest

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXTRAS = {"PIL", "optax"}


def text_of(page):
    return page.read_text(encoding="utf-8")


def code_blocks(page):
    return list(re.finditer(r"^```python\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE))


@pytest.fixture(autouse=True)
def _forget_ops_that_pages_define():
    with mock.patch.dict(OPS):
        yield


@pytest.mark.parametrize("page", list(filter(code_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for block in code_blocks(page):
        lines_before = "\n" * block.string.count("\n", 0, block.start(1))
        try:
            exec(compile(lines_before + block[1], page, "exec"), namespace)
        except (ModuleNotFoundError, ts.ImportError) as error:
            missing = getattr(error.__cause__ or error, "name", None) or ""
            if missing.partition(".")[0] not in EXTRAS:
                raise
            pytest.skip(f"needs an extra: {error}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_exist(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []
