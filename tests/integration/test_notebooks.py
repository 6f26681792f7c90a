"""Every notebook, at the reduced size that JAXSAT_QUICK selects. A notebook checks its own results with `assert`."""

import ast
import json
import re

import pytest
from matplotlib import pyplot

from helpers.paths import ROOT

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def read_code_cells(path):
    return [cell for cell in json.loads(path.read_text(encoding="utf-8"))["cells"] if cell["cell_type"] == "code"]


def run_cell(cell, name, namespace):
    """Execute a cell as Jupyter does: its last expression is displayed. Lines with magics are skipped."""
    module = ast.parse(re.sub(r"^%.*", "", "".join(cell["source"]), flags=re.M))
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, name, "exec"), namespace)
    if last:
        print(repr(eval(compile(ast.Expression(last.value), name, "eval"), namespace)))


@pytest.mark.usefixtures("coarse_tables", "default_broadcasting")
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_run_at_reduced_size(path, tmp_path, monkeypatch, capsys, request):
    if path.stem in ("1-first-fit", "2-sdss"):
        request.getfixturevalue("optimised")  # These share their programs with the tests of `jaxsat fit`.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXSAT_QUICK", "1")
    monkeypatch.delenv("JAXSAT_DATA", raising=False)
    cells, namespace = read_code_cells(path), {"__name__": "__main__", "display": print}
    assert "JAXSAT_QUICK" in "".join(cells[0]["source"])
    pyplot.close("all")
    with pyplot.rc_context():
        for index, cell in enumerate(cells):
            run_cell(cell, f"{path.name}, code cell {index}", namespace)
        assert pyplot.get_fignums()
        for number in pyplot.get_fignums():
            pyplot.figure(number).draw_without_rendering()
    pyplot.close("all")
    assert not re.search(r"\bnan\b", capsys.readouterr().out)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_stored_with_outputs_and_are_under_1_mb(path):
    cells = read_code_cells(path)
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert all(cell["execution_count"] for cell in cells)
    assert not [output for output in outputs if output["output_type"] == "error"]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", {}))
    assert path.stat().st_size < 1_000_000
