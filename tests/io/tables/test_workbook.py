import datetime
import zipfile

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose

import tdrsim as td
from tdrsim.io.tables.table import Table

VALUES = np.random.default_rng(0).normal(size=(30, 2)) * [1, 1e-7]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["Run 7"])
    book.active.append([])
    book.active.append([None, "day", "u", "y (V)"])
    for day, row in enumerate(VALUES.tolist(), 1):
        book.active.append([None, datetime.date(2024, 5, day), *row])
    return book


def read(book, tmp_path, **stated):
    book.save(tmp_path / "t.xlsx")
    return Table(tmp_path / "t.xlsx", td.TableFormat(**stated)).select(["u", "y"])


def test_a_sheet_is_read_as_a_table(book, tmp_path):
    book.create_sheet("Empty")
    assert_allclose(read(book, tmp_path), VALUES, rtol=1e-15)


def test_one_of_several_sheets_must_be_named(book, tmp_path):
    book.create_sheet("Notes", 0).append(["u", "y"])
    with pytest.raises(td.InputError, match="2 sheets.*Notes, Sheet"):
        read(book, tmp_path)
    assert_allclose(read(book, tmp_path, sheet="Sheet"), VALUES, rtol=1e-15)


@pytest.mark.parametrize("cell", [None, "#N/A", "=1+1"])
def test_a_row_without_values_is_named_by_its_number(book, tmp_path, cell):
    for column in "BCD":
        book.active[f"{column}10"] = cell
    with pytest.raises(td.InputError, match="line 10: column 'u'"):
        read(book, tmp_path)


def test_a_far_cell_does_not_fill_memory(book, tmp_path):
    book.active["XFD50000"] = 1
    with pytest.raises(td.InputError, match="would unpack to over"):
        read(book, tmp_path)


def test_a_file_that_is_cut_short_is_refused(book, tmp_path):
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.xlsx").write_bytes((tmp_path / "t.xlsx").read_bytes()[:-100])
    with pytest.raises(td.InputError, match="damaged"):
        Table(tmp_path / "t.xlsx")


def test_a_part_that_packs_millions_of_tags_is_not_parsed(book, tmp_path):
    book.save(tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "<c/>" * 1_000_000)
    with pytest.raises(td.InputError, match="would unpack to over"):
        Table(tmp_path / "t.xlsx")
