import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ua_agent.evaluation.suites.database import Database, Descriptions
from ua_agent.evaluation.suites.sql import same_result
from ua_agent.evaluation.suites.sql_tools import SqlTools

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def use(tmp_path):
    with closing(sqlite3.connect(tmp_path / "odd?#.sqlite")) as connection:
        connection.executescript("CREATE TABLE Orders (id INT, total REAL); INSERT INTO Orders VALUES (1, 2.5)")
    described = Descriptions(tables={"orders": "Sales."}, columns={"orders": {"total": "With tax."}})
    notes = [*(f"The office {number} is open." for number in range(9)), "Refunds are negative."]
    tools = SqlTools(Database(tmp_path / "odd?#.sqlite", described, notes), sandbox=None)
    return lambda name, **arguments: tools.call(name, arguments)


async def test_the_tools_describe_the_database(use):
    assert json.loads(await use("get_database_info")) == {"Orders": "Sales."}
    assert json.loads(await use("get_table_info", table_name="ORDERS"))["columns"] == ["id", "total"]
    column = await use("get_column_info", table_name="orders", column_name="Total")
    assert json.loads(column) == {"description": "With tax.", "data_type": "REAL"}
    notes = json.loads(await use("get_business_info", question="What is the sign of a refund?"))
    assert (len(notes), notes[0]) == (5, "Refunds are negative.")
    assert "there is no" in await use("get_table_info", table_name='x"); DROP TABLE Orders; --')
    assert "needs query" in await use("execute_sql", query=3)
    assert await use("execute_sql", query="SELECT value FROM json_each('[7]')") == "value\n7"


@pytest.mark.parametrize(
    "query", ["DELETE FROM Orders", "ATTACH '{made}' AS other", "VACUUM INTO '{made}'", "PRAGMA journal_mode = WAL"]
)
async def test_queries_only_read(use, tmp_path, query):
    assert (await use("execute_sql", query=query.format(made=tmp_path / "made"))).startswith("Error")
    assert await use("execute_sql", query="SELECT * FROM Orders") == "id,total\n1,2.5"
    assert not (tmp_path / "made").exists()


async def test_queries_are_bounded(use, monkeypatch):
    assert (await use("execute_sql", query=COUNT + "SELECT i FROM n")).endswith(
        "\n200\n(Only the first 200 rows are shown.)"
    )
    assert "too big" in await use("execute_sql", query="SELECT zeroblob(900000000)")
    monkeypatch.setattr("ua_agent.evaluation.suites.database.QUERY_SECONDS", 0.05)
    assert "interrupted" in await use("execute_sql", query=COUNT + "SELECT max(i) FROM n")


@pytest.mark.parametrize(
    ("expected", "found", "same"),
    [
        ([(1, "a")], [("a", 1.001)], True),
        ([(12,)], [("12",)], True),
        ([("012",)], [(12,)], False),
        ([(1.0,)], [(1.02,)], False),
        ([(1, 1)], [(1, 2)], False),
        ([(1, "a"), (2, "b")], [(1, "b"), (2, "a")], False),
        ([(1,)], [(1, "a"), (1, "b")], False),
        ([(None,)], [], False),
        ([], [(None,)], False),
        ([], [], True),
        ([(0,) * 23 + (5,)], [(0,) * 23 + (6,)], False),
        ([(0,) * 23 + (5,)], [(5,) + (0,) * 23], True),
    ],
)
def test_result_sets(expected, found, same):
    assert same_result(expected, found) == same


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.text(max_size=2), st.none() | st.integers()), min_size=1), st.data())
def test_order_repeats_and_extra_columns_never_matter_but_a_wrong_row_does(rows, data):
    order = data.draw(st.permutations(range(4)))
    found = [tuple((*row, "extra")[i] for i in order) for row in data.draw(st.permutations(rows * 2))]
    assert same_result(rows, found)
    assert not same_result([*rows, (9, "new", 9)], found)
