import gc
import io
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest

import cellsift
import input_files as files
from cellsift.io.reading import read_cells


@pytest.fixture(autouse=True)
def scratch(here, monkeypatch):
    (folder := here / "deep/scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def geo(data, here):
    a, b = (files.cellranger_h5(here / "part.h5", part).read_bytes() for part in data.split(2))
    packed = files.write(here / "b.gz", b).read_bytes()
    return tar(here / "GSE1_RAW.tar", [("GSM1_a.h5", a), ("GSM2_b.h5.gz", packed)])


def test_a_geo_archive_is_read_and_leaves_nothing_behind(data, geo, scratch, monkeypatch):
    monkeypatch.setattr("cellsift.io.packing.Packer.of", lambda *_, **__: None)  # it is streamed
    cells = read_cells(geo)
    gc.collect()
    np.testing.assert_array_equal(cells.counts.dense(), data.values)
    assert list(cells.metadata["sample"].unique()) == ["GSM1_a", "GSM2_b"]
    del cells
    gc.collect()
    assert not list(scratch.iterdir())


def test_an_archive_that_is_cut_anywhere_is_refused(geo):
    content = geo.read_bytes()
    with tarfile.open(geo) as archive:
        second = archive.getmembers()[1].offset
    damaged = content[:second] + b"x" * 512 + content[second + 512 :]
    for broken in content[:100], content[:2000], content[:second], content[: second + 9], damaged:
        geo.write_bytes(broken)
        with pytest.raises(cellsift.InputError, match="damaged or cut short"):
            read_cells(geo)


@pytest.mark.parametrize(
    "name", ["../../../out.txt", "a/../../../../out.txt", "..\\..\\..\\out.txt", "HERE/out.txt"]
)
def test_no_member_is_written_outside(here, name):
    name = name.replace("HERE", str(here))
    with zipfile.ZipFile(here / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "x")
    for path in here / "a.zip", tar(here / "a.tar", [(name, b"x")]):
        with pytest.raises(cellsift.InputError, match="outside the archive's folder"):
            read_cells(path)
    assert not list(here.rglob("out.txt"))


def test_no_member_is_written_through_a_link(here):
    with pytest.raises(cellsift.InputError, match="links outside"):
        read_cells(tar(here / "a.tar", [("link", str(here)), ("link/out.txt", b"x")]))
    assert not list(here.rglob("out.txt"))


def test_limits(here, monkeypatch):
    with pytest.raises(cellsift.InputError, match=r"holds a\.h5 twice"):
        read_cells(tar(here / "a.tar", [("a.h5", b"1"), ("a.h5", b"2")]))
    for _ in range(4):
        tar(here / "a.tar", [("a.tar", (here / "a.tar").read_bytes())])
    with pytest.raises(cellsift.InputError, match="over 3 deep"):
        read_cells("a.tar")

    monkeypatch.setattr("cellsift.io.archives._FREE_BYTES", 0)
    with zipfile.ZipFile(here / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", bytes(5 << 20))
    with pytest.raises(cellsift.InputError, match="500 times its size"):
        read_cells("a.zip")
    monkeypatch.setattr("cellsift.io.archives.MOST_MEMBERS", 2)
    with pytest.raises(cellsift.InputError, match="over 2 files"):
        read_cells(tar(here / "a.tar", [(name, b"") for name in "abc"]))


@pytest.mark.parametrize("name", ["a.h5mu", "a.h5", "a.loom", "a.h5ad"])
def test_damaged_hdf5_gives_a_message_or_the_right_shape(data, here, name):
    small = data.with_counts(data.counts.iloc[:12, :30])
    writers = {"h5": files.cellranger_h5, "loom": files.loom, "h5ad": files.h5ad}
    write = writers.get(name[2:], lambda path, data: files.h5mu(path, {"rna": data.adata()}))
    content, refused = write(here / name, small).read_bytes(), 0
    for start in range(0, len(content), len(content) // 12):
        path = files.write(here / f"{start}{name}", content[:start] + bytes(len(content) - start))
        try:
            assert read_cells(path).counts.shape == (12, 30)
        except cellsift.InputError:
            refused += 1
    assert refused > 6
