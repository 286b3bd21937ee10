import io
import json
import re
import zipfile
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa

from dpvar.read.formats.header import Expected
from dpvar.read.tables.plain import read_table
from dpvar.write.tables import write_table
from tests.core.read.files import saved

LABELS = ["_x0041_x0042_", "_x0041__x0042_", "_x005F_", "_x005f_x0041_", "_x0041\x01z", "_x0041", "__x004"]


def workbook(table):
    return b"".join(write_table(table.to_reader(), "xlsx"))


def texts(content, sheet):
    """As ECMA-376 reads them: from left to right, with each _xHHHH_ for one character."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        cells = ElementTree.fromstring(book.read(f"xl/worksheets/sheet{sheet}.xml")).findall(".//{*}t")
    return [re.sub("_x([0-9a-fA-F]{4})_", lambda found: chr(int(found[1], 16)), cell.text) for cell in cells]


def test_text_that_looks_like_an_escape_survives_in_a_cell_the_header_and_the_notes(tmp_path):
    content = workbook(pa.table({LABELS[0]: LABELS}, metadata={"warnings": json.dumps(LABELS)}))
    assert (texts(content, 1), texts(content, 2)) == ([LABELS[0], *LABELS], LABELS)
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    assert (sheet["A1"].font.bold, sheet["A2"].font.bold, sheet.freeze_panes) == (True, False, "A2")
    again = read_table(saved(tmp_path, "table", workbook(pa.table({"text": LABELS}))), Expected(["text"]))
    assert again["text"].text().to_pylist() == LABELS
