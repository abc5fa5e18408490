import pytest
from pyspark.errors import AnalysisException

from labkit.classroom.cells import sql


def test_a_query_shows_its_rows_in_full(spark, capsys):
    sql("", "SELECT repeat('ab', 15) AS text, '{x} :y' AS marks -- a comment\n;")
    assert f"|{'ab' * 15}|{{x}} :y|" in capsys.readouterr().out


def test_a_statement_with_no_result_is_run_and_shows_nothing(spark, capsys):
    sql("CREATE TEMPORARY VIEW from_magic", "AS SELECT 42 AS n")
    sql("", "SELECT n FROM from_magic")
    shown = capsys.readouterr().out
    sql("", "DROP VIEW from_magic")
    assert shown.split() == ["+---+", "|n", "|", "+---+", "|42", "|", "+---+"]


def test_an_error_counts_the_lines_of_the_cell(spark):
    with pytest.raises(AnalysisException, match="line 3"):
        sql("", "SELECT 1\nFROM nowhere")
