from bs4 import BeautifulSoup

import autosched
from autosched.cli.display import outcome


def test_a_notebook_shows_the_table_that_tune_prints(tmp_path):
    (mine := tmp_path / "mine.mlir").write_text(str(autosched.Schedule()))
    config = {
        "workload": {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 64}},
        "target": "tiny",
        "objective": "wall",
        "compare": {"<script>": str(mine)},
    }
    result = autosched.tune(config, out=tmp_path / "<b>", trials=2)
    page = BeautifulSoup(result._repr_html_(), "html.parser")
    assert not page.find_all(["script", "b"])
    rows = [row.get_text(" ").split() for row in page.find_all("tr")]
    assert [row[0] for row in rows] == ["wall", "best", "baseline", "<script>", "plain"]
    printed = [line.split() for line in outcome(result).splitlines()]
    assert all(row in printed for row in rows)
