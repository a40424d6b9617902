from io import BytesIO

import pytest
from openpyxl import Workbook

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from tests.support.formats import build_zip, read_content

ROWS = [
    ["Sentences"],
    [],
    [" ID ", "Document", "TEXT", "Translation", "Year"],
    [1, "d1", '그는 "가자, 지금" 했다.', "He said go; now.", 2020],
    ["", "", "", "", ""],
    [2, "d1", "=서울\n끝", "", ""],
]


def format_csv(rows, separator):
    def format_cell(value):
        return (
            '"' + str(value).replace('"', '""') + '"' if set(str(value)) & set('",;\n') else value
        )

    return "".join(
        separator.join(str(format_cell(value)) for value in row) + "\r\n" for row in rows
    )


def build_xlsx(*sheets):
    workbook = Workbook()
    for number, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    workbook.save(file := BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", format_csv(ROWS, ",")),
        ("t.csv", format_csv(ROWS, ";").encode("cp949")),
        ("t.csv", "sep=|\n" + format_csv(ROWS, "|")),
        ("t.txt", format_csv(ROWS, "\t").encode("utf-16")),
        ("t", format_csv(ROWS[2:] * 2, ",")),
        ("t.xlsx", build_xlsx([["Made in March"], ["by", "me"]], ROWS)),
        ("t.zip", build_zip({"t.xlsx": build_xlsx(ROWS)})),
    ],
    ids=lambda value: str(value)[:6],
)
def test_a_table_reads_the_same_however_it_was_saved(name, content):
    first, second, *_ = read_content(content, name, language="ko")
    assert (first.id, first.document, first.text) == ("1", "d1", ROWS[3][2])
    assert (first.translation.text, first.meta) == ("He said go; now.", {"Year": "2020"})
    assert (second.id, second.text, second.translation, second.meta) == (
        "2",
        "=서울\n끝",
        None,
        None,
    )


def test_tsv_without_quoting_keeps_its_quotation_marks():
    records = read_content('id\ttext\n1\t"Go," he said\n2\t"Stay\n3\tHere\n', "t.tsv")
    assert [record.text for record in records] == ['"Go," he said', '"Stay', "Here"]


@pytest.mark.parametrize("header", ["", "text\n"])
def test_one_column_keeps_its_commas(header):
    records = read_content(
        f'{header}Mira left, sadly.\n"Oslo, ""again""."\nHe came, too.\n', "t.csv"
    )
    assert [record.text for record in records] == [
        "Mira left, sadly.",
        'Oslo, "again".',
        "He came, too.",
    ]


@pytest.mark.parametrize("header", ["", "English\t한국어\n", "left\tright\n"])
def test_parallel_columns_are_identified_by_language(header):
    rows = "Mira moved to Oslo in May.\t미라는 오월에 오슬로로 이사했다.\n" * 3
    records = read_content(header + rows, language="ko")
    assert len(records) == 3
    assert (records[0].text[:2], records[0].translation.text[:4]) == ("미라", "Mira")


def test_ambiguous_columns_require_the_text_column_option():
    content = "headline,story\nMira has left us,She went to Oslo.\n"
    with pytest.raises(InputError, match=r"`text_column` \(headline, story\)"):
        read_content(content, "t.csv", language="en")
    for column in ("Story", "2"):
        [record] = read_content(content, "t.csv", text_column=column)
        assert (record.text, record.meta) == ("She went to Oslo.", {"headline": "Mira has left us"})
    with pytest.raises(InputError, match="no column 'body'"):
        read_content(content, "t.csv", text_column="body")


def test_articles_in_cells_can_be_split():
    records = read_content("id,text\na,Mira left. It rained.\n", "t.csv", split_sentences=True)
    assert [(record.id, record.document, record.text) for record in records] == [
        (None, "a", "Mira left."),
        (None, "a", "It rained."),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("2,Oslo, again", "3 cells"), ('2,"Oslo', "quotation mark"), ("2,", "text is empty")],
)
def test_a_bad_row_names_its_line(row, cause):
    with pytest.raises(InputError, match=f"t.csv, line 4: .*{cause}"):
        read_content(f'id,text\n1,"Mira\nleft"\n{row}\n', "t.csv")


def test_a_workbook_names_the_sheet_and_row_and_counts_sheets_without_text():
    with pytest.raises(InputError, match="sheet S0, row 3: the text is empty"):
        read_content(build_xlsx([["id", "text"], [1, "Mira"], [2, None]]), "t.xlsx")
    counters = ReportCounters()
    assert (
        len(
            read_content(build_xlsx([["a", "b"], [1, 2]], [["text"], ["Mira"]]), "t.xlsx", counters)
        )
        == 1
    )
    assert counters[ReportCounter.SHEETS_SKIPPED] == 1
    with pytest.raises(InputError, match="not a readable workbook"):
        read_content(build_zip({"xl/workbook.xml": "<"}), "t.xlsx")
