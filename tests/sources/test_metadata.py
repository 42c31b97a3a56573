import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sentcomp.runtime.terminal import logger
from sentcomp.sources.finding import local_source
from sentcomp.sources.metadata import rows_with_metadata
from sentcomp.sources.options import ReadOptions


def metadata_of(path, column=None, id_column=None):
    source = local_source(path, path.name, ReadOptions())
    return [metadata for _, metadata in rows_with_metadata(source, column, id_column)]


def test_a_csv_column_has_a_type_only_if_all_its_cells_do(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,text,week,open,zip,note\n1,One.,3,TRUE,90210,NA\n2,Two.,4.5,false,02134,\n3,,#DIV/0!,,,x\n"
    )
    assert metadata_of(tmp_path / "a.csv", id_column="id") == [
        {"week": 3, "open": True, "zip": "90210", "note": "NA"},
        {"week": 4.5, "open": False, "zip": "02134"},
        {"note": "x"},
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("0.5|1e-05|+3|−2|.5|(4)|7-|１２", [0.5, 1e-05, 3, -2, 0.5, -4, -7, 12]),
        ("1,234.50|12,000|1,00,000", [1234.5, 12000, 100000]),
        ("1.234,5|3,25|1\xa0200", [1234.5, 3.25, 1200]),
        ("$5|-$3.50|$ 1,200", [5, -3.5, 1200]),
        ("12 %|7.5%", [12, 7.5]),
        ("15/11/2024|1/2/24", ["2024-11-15", "2024-02-01"]),
        ("11/15/2024|1/2/2024 3:05 PM", ["2024-11-15", "2024-01-02T15:05:00"]),
        ("01.02.2024|2024/3/4", ["2024-02-01", "2024-03-04"]),
        ("Nov. 15, 2024|3rd Sept 2024|1-Feb-24", ["2024-11-15", "2024-09-03", "2024-02-01"]),
        ("2024-11-15 09:30|2024-11-15T09:30:00Z", ["2024-11-15T09:30:00", "2024-11-15T09:30:00Z"]),
        *((x, x.split("|")) for x in ("$5|€5", "1.2.10|1.2.11", "+442079460000|+15550100199")),
        *((x, x.split("|")) for x in ("01/02/2024|03/04/2024", "1.234|5.678", "31/02/2024|x")),
    ],
)
def test_numbers_and_dates_as_people_write_them(cells, values, tmp_path):
    (tmp_path / "a.csv").write_text("text;x\n" + "".join(f"A;{x}\n" for x in cells.split("|")))
    assert [row["x"] for row in metadata_of(tmp_path / "a.csv")] == values


def test_rows_of_units_and_totals_leave_the_columns_their_types(tmp_path):
    (tmp_path / "a.csv").write_text("n,text,cost\n,,$\n1,One.,3.5\n2,Two.,4\nTotal,,7.5\n")
    rows = [{}, {"n": 1, "cost": 3.5}, {"n": 2, "cost": 4}, {"cost": 7.5}]
    assert metadata_of(tmp_path / "a.csv") == rows


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("about 3|4|5", "'about 3' is unlike"),
        ("2024-11-15|soon|2024-11-16", "'soon' is unlike"),
        ("15/11/2024|16/11/2024|11/17/2024", "'11/17/2024' is unlike"),
        ("$5|€5", "mixes $ and €"),
        ("01/02/2024|03/04/2024", "put the year first"),
        *((x, None) for x in ("90210|10001|02134", "Dune|1984|Emma", "5% of $5|x")),
    ],
)
def test_a_column_that_only_just_stays_text_is_named(cells, cause, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(logger, "warning", warnings.append)
    (tmp_path / "a.csv").write_text("text,x\n" + "".join(f"A,{x}\n" for x in cells.split("|")))
    assert [row["x"] for row in metadata_of(tmp_path / "a.csv")] == cells.split("|")
    assert [cause in warning for warning in warnings] == [True] * bool(cause)


def test_where_commas_part_the_columns_the_point_is_the_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text('text,x,y\nA,1.234,"1,234"\n')
    assert metadata_of(tmp_path / "a.csv") == [{"x": 1.234, "y": 1234}]


def test_text_in_json_may_be_a_date_but_not_a_number(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "A", "x": "15/11/2024", "y": "12", "z": ""}')
    assert metadata_of(tmp_path / "a.jsonl") == [{"x": "2024-11-15", "y": "12", "z": ""}]


@pytest.mark.parametrize(
    ("top", "fields"),
    [
        ("status: final\r\nday: 2024-11-15\nx:", {"status": "final", "day": "2024-11-15"}),
        *((x, {}) for x in ("Only a rule", "a: [", "a: &b [1]\nc: *b", "a: !!python/name:os.x")),
    ],
)
def test_front_matter_gives_fields_and_stays_in_the_text(top, fields):
    text = f"---\n{top}\n---\nIt rained."
    document = local_source(text.encode("utf-8-sig"), "a.md", ReadOptions()).document()
    assert (document.text, document.fields) == (text, fields)


def test_json_keeps_what_is_beside_a_nested_text(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"page": {"body": "One.", "n": 2}, "x": NaN, "y": [1]}')
    assert metadata_of(tmp_path / "a.jsonl", "page.body") == [{"page": {"n": 2}, "y": [1]}]


def test_parquets_only_column_is_the_text_whatever_its_name(tmp_path):
    pq.write_table(pa.table({"review": ["One."]}), tmp_path / "a.parquet")
    assert metadata_of(tmp_path / "a.parquet") == [{}]


def test_parquet_values_become_json_and_an_embedding_is_left_out(tmp_path):
    row = {"text": "One.", "day": datetime.date(2026, 1, 5), "cost": Decimal("3.50")}
    pq.write_table(pa.Table.from_pylist([row | {"vector": [0.5] * 384}]), tmp_path / "a.parquet")
    assert metadata_of(tmp_path / "a.parquet") == [{"day": "2026-01-05", "cost": 3.5}]
