import importlib
import re
import tomllib

import pytest

from helpers.paths import PAGES, ROOT
from jaxsat.cli import app
from jaxsat.inference import DEFAULT_PRIORS, resolve_priors
from jaxsat.survey import Survey


def list_code_blocks(language):
    blocks = {page: re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL) for page, text in PAGES.items()}
    return [pytest.param(block, id=page) for page in blocks for block in blocks[page]]


@pytest.mark.usefixtures("default_broadcasting")
@pytest.mark.parametrize("code", list_code_blocks("python"))
def test_python_examples_print_finite_numbers(code, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed)
    assert not re.search(r"\b(nan|inf)\b", printed)


@pytest.mark.parametrize("page", PAGES)
def test_the_options_in_synopses_exist(page):
    text = re.sub(r"\\\n|\n {5,}(?=\[)", " ", PAGES[page])
    for line in re.findall(r"(?:^    |`)jaxsat ([a-z][^`\n]*)", text, re.M):
        names, commands, _ = app.parse_commands(line.split())
        assert names, line
        for option in re.findall(r"--[a-z][a-z0-9-]*", line):
            assert option in commands[-1].assemble_argument_collection(), line


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "benchmarks/" in text])
def test_the_benchmarks_that_a_page_names_exist_and_import(page, monkeypatch):
    """Running them takes hours."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for script, cases in re.findall(r"benchmarks/(\w+)\.py([ a-z_]*)", PAGES[page]):
        assert callable(importlib.import_module(script).main)
        for case in cases.split():
            (module,) = [name for name, known in importlib.import_module(script).CASES.items() if case in known]
            assert callable(getattr(importlib.import_module(f"cases.{module}"), case))


@pytest.mark.parametrize("text", list_code_blocks("toml"))
def test_toml_examples_are_accepted(text):
    settings = tomllib.loads(text)
    assert Survey(**settings) if "preset" in settings else resolve_priors(settings)


def test_the_table_of_priors_is_current():
    for name, prior in DEFAULT_PRIORS.items():
        ((form, pair),) = prior.items() if isinstance(prior, dict) else [("fixed", [prior])]
        assert f"| `{name}` | {form} {', '.join(f'{x:g}' for x in pair)} |" in PAGES["fitting.md"]


def test_the_names_on_the_api_page_exist():
    rows = re.findall(r"^\| `(jaxsat[.\w]*)` \| (.*?) \|", PAGES["api.md"], re.M)
    assert len(rows) > 10
    for module, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert hasattr(importlib.import_module(module), name), name
