"""A benchmark that cannot be scored says why."""

from conftest import run, write


def test_a_benchmark_with_no_score_says_why(tmp_path, capsys):
    vectors = write(tmp_path / "a.txt", "zqa 1 0.5\nzqb 0.5 1\n")
    run("evaluate", f"space={vectors}", "benchmark=[heldout,dn]", f"out={tmp_path / 'out'}")
    text = capsys.readouterr().out
    assert "no heldout score, since no sentences were kept" in text and "no dn score" in text
