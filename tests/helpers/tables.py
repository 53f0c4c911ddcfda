"""Write tables and workbooks in memory."""

import csv
import io
import re
import zipfile

import openpyxl
import pytest


class Pipe(io.RawIOBase):
    """It cannot seek, and gives a few bytes at a time."""

    def __init__(self, content, most=1000):
        self.content, self.most = io.BytesIO(content), most

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: self.most])


def table(*rows, delimiter=","):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue()


def workbook(*rows, change=lambda book: None, edits=()):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(saved)
    return edit_workbook(saved.getvalue(), edits)


def edit_workbook(content, edits):
    """Replace patterns in a workbook's XML, to write what openpyxl cannot."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(edited := io.BytesIO(), "w") as new:
        parts = {name: old.read(name).decode() for name in old.namelist()}
        for pattern, replacement in edits:
            assert any(re.search(pattern, part) for part in parts.values())
            parts = {name: re.sub(pattern, replacement, part) for name, part in parts.items()}
        for name, part in parts.items():
            new.writestr(name, part)
    return edited.getvalue()


each_grid = pytest.mark.parametrize(("save", "suffix"), [(table, ".csv"), (workbook, ".xlsx")])
