import bz2
import csv
import errno
import gzip
import lzma
import os
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from oracles.sat import all_solutions, formulas
from pysat.formula import CNF

from hardrl import limits
from hardrl.errors import InputError, InputWarning
from hardrl.sat import dimacs, dimacs_parser
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import as_cnf, read_dimacs, write_dimacs
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import count_solutions, solve

pytestmark = pytest.mark.filterwarnings("error::hardrl.errors.InputWarning")

CLEAN_TEXT = b"p cnf 30 2\n1 -2 0\n2 30 0\n"
CLEAN = Cnf([[1, -2], [2, 30]])
PACKERS = {".gz": gzip, ".xz": lzma, ".bz2": bz2}


@pytest.fixture
def read(tmp_path):
    """Read bytes, or text in which " / " is a line break."""

    def read(content, name="f.cnf"):
        data = content.replace(" / ", "\n").encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(data)
        return read_dimacs(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("text", "num_vars", "clauses", "num_solutions"),
    [
        ("p cnf 3 2 / 1 -2 0 / 2 3 0 / % / 0", 3, [[1, -2], [2, 3]], 4),
        ("p cnf 3 2 / 1 -2 0 / 2 3 0 / 0", 3, [[1, -2], [2, 3]], 4),
        ("p cnf 4 2 / 1 2 / 3 4 0 / -1 / 0", 4, [[1, 2, 3, 4], [-1]], 7),
        ("p cnf 5 2 / 1 0 / -1 -2 0", 5, [[1], [-1, -2]], 8),
        ("c p cnf 9 9 / p cnf 2 2 / 1 2 0 / c -2 0 / -1 0", 2, [[1, 2], [-1]], 1),
        ("p cnf 3 3 / 1 -3 0 / 0 / 2 0", 3, [[1, -3], [], [2]], 0),
        ("p cnf 1 2 / 1 0 / 0", 1, [[1], []], 0),
        ("1 0 / 0", 1, [[1], []], 0),
        ("p cnf 0 0", 0, [], 1),
        ("c one clause / 1 2", 2, [[1, 2]], 3),
    ],
)
def test_a_clause_ends_at_its_zero(read, text, num_vars, clauses, num_solutions):
    formula = read(text)
    assert (formula.num_vars, list(formula), len(all_solutions(formula))) == (
        num_vars,
        clauses,
        num_solutions,
    )


@pytest.mark.parametrize(
    "content",
    [
        b"1 -2 0\n2 30 0\n",
        b"p cnf 30 2\n1 -2 0\n2 30",
        b"1 -2 0 2 30",
        b"p cnf 30 2\n1 -2 0\n2 30\n%\n0\nc the end",
        CLEAN_TEXT.replace(b" ", b"\t"),
        CLEAN_TEXT.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CLEAN_TEXT,
        b"c " + bytes(range(256)).replace(b"\n", b"") + b"\n" + CLEAN_TEXT,
        b"\n  p  cnf  30  2  c sizes\n\n  +1 -02 0 c first\n2\n  c----\n30 00\n\n",
    ],
)
def test_other_spellings_read_as_the_clean_file(read, content):
    assert read(content) == CLEAN


@pytest.mark.parametrize("suffix", PACKERS)
def test_archives_are_read_and_written(read, tmp_path, suffix):
    assert read(PACKERS[suffix].compress(CLEAN_TEXT), f"F.CNF{suffix.upper()}") == CLEAN
    write_dimacs(CLEAN, tmp_path / f"out{suffix}")
    assert PACKERS[suffix].decompress((tmp_path / f"out{suffix}").read_bytes()) == CLEAN_TEXT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 30 1 / 1 -2 0 / 2 30 0", "f.cnf: .* 1 clauses.* 2"),
        ("p cnf 30 1 / 1 -2 0 / 2 30 0 / 0", "f.cnf: .* 1 clauses.* 2"),
        ("p cnf 7 2 / 1 -2 0 / 2 30 0", "f.cnf: .* 7 variables.* 30"),
    ],
)
def test_more_than_declared_is_read_with_a_warning(read, text, message):
    with pytest.warns(InputWarning, match=message):
        assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("p cnf 2 3 / 1 0 / 2 0", 3, "declares 3 clauses, but the file holds 2"),
        ("p cnf 2 2 / 1 0 / % / 0", 4, "declares 2 clauses, but the file holds 1"),
        ("name,score / alpha,3", 1, "found 'name,score'"),
        ("1 2 3 / 4 5 6", 2, "no p line and no 0"),
        ("p cnf 1 1 / 1 0 / p cnf 1 1 / 1 0", 3, "second p line"),
        ("1 0 / p cnf 1 1", 2, "before the clauses"),
        ("", 1, "empty"),
        (b"c old line ends\rp cnf 1 1\r1 0\r", 1, "LF or CRLF"),
        ("c / p wcnf 2 1 9 / 9 1 0", 2, "found 'p wcnf 2 1 9'"),
        ("p cnf 2", 1, "p cnf VARIABLES CLAUSES"),
        ("p cnf -2 1", 1, "p cnf VARIABLES CLAUSES"),
        ("p cnf 2 1 / e 1 2 0 / 1 0", 2, "found 'e'"),
        ("p cnf 2 1 / 1 2.5 0", 2, "found '2.5'"),
        ("p cnf 2 1 / 1-2 0", 2, "found '1-2'"),
        ("p cnf 2 1 / 1 - / 2 0", 2, "found '-'"),
        ("p cnf 2 1 / 1 -0", 2, "found '-0'"),
        ("p cnf 2 1 / 1 cat 0", 2, "found 'cat'"),
        ("p cnf 2 1 / 1 0 / % / 2 0", 4, "'2' after the %"),
        ("p cnf 1 1\n1 0\n".encode("utf-16"), 1, "UTF-8"),
        (b"1 \x1b[2J 0", 1, r"found '\\x1b"),
        (f"p cnf {limits.VARIABLES + 1} 1", 1, "limit"),
        (f"p cnf 1 {limits.CLAUSES + 1}", 1, "limit"),
        (f"1 0 / -{limits.VARIABLES + 1} 0", 2, "limit"),
        (f"{2**64 + 1} 0", 1, "limit"),
        pytest.param("9" * 5000, 1, "limit", id="long literal"),
        pytest.param("p cnf 1 " + "9" * 5000, 1, "p cnf VARIABLES CLAUSES", id="long count"),
    ],
)
def test_refusals_name_file_line_and_cause(read, content, line, cause):
    with pytest.raises(InputError, match=f"f.cnf, line {line}: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("3 1 2 0 / 5 -1 0", "weighted"),
        ("c soft clauses only / 1 1 2 0 / 1 -1 0 / 1 -2 0", "weighted"),
        ("10 1 2 0 / 10 -1 3 0 / 2 -3 0", "weighted"),
        (" / ".join(f"{100 + n} {n} -{n + 20} 0" for n in range(1, 9)), "weighted"),
        (f"{2**63} 1 2 0 / 1 -1 0", "weighted"),
        ("h 1 2 0 / 5 -1 0", "weighted"),
        ("5 -1 0 / h 1 2 0", "weighted"),
        ("p wcnf 2 2 / 3 1 2 0 / 5 -1 0", "weighted"),
        ("p cnf 2 1 / w 1 0.3 / 1 2 0", "weighted"),
        ("p cnf 2 1 / a 1 0 / e 2 0 / 1 2 0", "QDIMACS"),
        ("p cnf 2 1 / x1 2 0", "XOR"),
        ("p cnf 2 2 / 1 0 / x -1 2 0", "XOR"),
        ("p cnf+ 3 1 / 1 2 3 <= 2", "cardinality"),
        ("1 2 0 / 1 2 3 >= 2", "cardinality"),
        ("p knf 3 1 / k 2 1 2 3 0", "cardinality"),
        ("k 2 1 2 3 0", "cardinality"),
    ],
)
def test_extensions_of_the_format_are_refused_by_name(read, text, kind):
    with pytest.raises(InputError, match=f"f.cnf, line .*{kind}"):
        read(text)


@pytest.mark.parametrize(
    "clauses",
    [
        [[1, 2], [1, -2]],
        [[3, 1, 2], [-5, 1]],
        [[3, 1, 2], [5]],
        [[7, -3]],
        [[1, 2], [3, -1]],
        [[9, 2], [1, 3]],
    ],
)
def test_plain_clauses_without_a_header_are_not_taken_for_weighted(read, clauses):
    assert list(read(" / ".join(f"{' '.join(map(str, clause))} 0" for clause in clauses))) == clauses


def test_a_header_or_a_name_settles_whether_first_numbers_are_weights(read):
    assert list(read("p cnf 5 2 / 3 1 2 0 / 5 -1 0", "f.wcnf")) == [[3, 1, 2], [5, -1]]
    with pytest.raises(InputError, match=r"weighted.*'p cnf 2 1'"):
        read("2 1 0", "f.wcnf")
    for text in ("3 1 2 0 / 4 -1 0", " / ".join(f"{n} -{n + 1} 0" for n in range(1, 9))):
        with pytest.warns(InputWarning, match="weighted CNF"):
            read(text)


@pytest.mark.parametrize("suffix", PACKERS)
def test_an_archive_under_a_plain_name_is_refused_as_compressed(read, suffix):
    with pytest.raises(InputError, match=f"compressed with .* ends in {suffix}"):
        read(PACKERS[suffix].compress(CLEAN_TEXT))


def test_lzma_is_written_in_its_own_format(tmp_path):
    write_dimacs(CLEAN, path := tmp_path / "f.cnf.lzma")
    assert lzma.decompress(path.read_bytes(), lzma.FORMAT_ALONE) == CLEAN_TEXT
    assert read_dimacs(path) == CLEAN


@pytest.mark.parametrize("chunk_bytes", range(1, 12))
def test_chunks_may_end_anywhere(read, monkeypatch, chunk_bytes):
    monkeypatch.setattr(dimacs_parser, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(dimacs_parser, "LINE_BYTES", 0)
    assert read("c 7 0 / 123 -45678 0 -9 / c 1 / 10 0 / % / 0") == Cnf([[123, -45678], [-9, 10]])
    assert read("1 0 / %c the end") == Cnf([[1]])
    with pytest.raises(InputError, match="line 3"):
        read("1 0 / c / 12% / 0")


def test_lines_may_be_longer_than_a_chunk(read):
    long = dimacs_parser.CHUNK_BYTES
    assert read("c" + " 1" * long + " / p cnf 12 1 / " + "-12 " * long + "0") == Cnf([[-12] * long])


@pytest.mark.parametrize("suffix", PACKERS)
def test_damaged_archives_are_refused(read, suffix):
    packed = PACKERS[suffix].compress(CLEAN_TEXT)
    for damaged in (packed[:-6], packed[:12] + bytes(8) + packed[20:], CLEAN_TEXT):
        with pytest.raises(InputError, match=f"f{suffix}.*damaged"):
            read(damaged, f"f{suffix}")


@pytest.mark.parametrize("filler", [b"1 ", b"0 ", b"  ", b"c\n"])
def test_a_compression_bomb_stops_at_the_limits(read, monkeypatch, filler):
    bomb = gzip.compress(filler * 2**19) * 1000  # A gigabyte.
    read(CLEAN_TEXT)  # Compiling allocates too.
    monkeypatch.setattr(limits, "LITERALS", 10**5)
    monkeypatch.setattr(limits, "CLAUSES", 10**5)
    monkeypatch.setattr(dimacs_parser, "TEXT_BYTES", 10**7)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"line .*past the limit"):
            read(bomb, "bomb.gz")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_paths_that_are_no_file_are_refused(tmp_path):
    for path, cause in [(tmp_path / "no.cnf", "no.cnf: No such"), (tmp_path, "directory"), (0, "path")]:
        with pytest.raises(InputError, match=cause):
            read_dimacs(path)
    for path, cause in [(tmp_path / "no" / "f.cnf", "No such"), (tmp_path, "directory"), ("a\0", "path")]:
        with pytest.raises(InputError, match=cause):
            write_dimacs(CLEAN, path)


def test_public_files_give_their_listed_results(cnf_folder):
    with (cnf_folder / "index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    assert {row["file"] for row in rows} == {path.name for path in cnf_folder.glob("*.cnf")}
    for row in rows:
        if row["result"] == "refuse":
            with pytest.raises(InputError, match=f"{row['file']}.* holds {row['clauses']}"):
                read_dimacs(cnf_folder / row["file"])
            continue
        with warnings.catch_warnings(record=True, action="always") as caught:
            formula = read_dimacs(cnf_folder / row["file"])
        assert bool(caught) == (row["result"] == "warn"), formula
        assert (formula.num_vars, len(formula)) == (int(row["variables"]), int(row["clauses"])), formula
        assert (solve(formula) is not None) == (row["satisfiable"] == "yes"), formula
        if row["solutions"]:
            assert count_solutions(formula, 1000) == int(row["solutions"]), formula


@given(formulas())
def test_what_is_written_reads_back(tmp_path_factory, formula):
    path = tmp_path_factory.getbasetemp() / "round.cnf"
    write_dimacs(formula, path)
    assert as_cnf(path) == formula


def test_a_large_file_agrees_with_python_sat(tmp_path):
    formula = random_cnf(limits.VARIABLES, 70_000, np.random.default_rng(0))
    write_dimacs(formula, tmp_path / "large.cnf")
    assert CNF(from_file=tmp_path / "large.cnf").clauses == list(formula)
    assert read_dimacs(tmp_path / "large.cnf") == formula


def test_comments_stay_comments(tmp_path):
    write_dimacs(CLEAN, tmp_path / "f.cnf", ["a\n1 0\r2 0", "", "é\udcff"])
    assert (tmp_path / "f.cnf").read_bytes() == "c a\nc 1 0\nc 2 0\nc \nc é\\udcff\n".encode() + CLEAN_TEXT
    write_dimacs(CLEAN, tmp_path / "f.cnf", "one")
    assert (tmp_path / "f.cnf").read_bytes() == b"c one\n" + CLEAN_TEXT


def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full_disk(formula):
        yield b"1 0\n"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(dimacs, "_clause_lines", full_disk)
    (tmp_path / "f.cnf").write_text("old")
    with pytest.raises(InputError, match=r"f\.cnf: No space"):
        write_dimacs(CLEAN, tmp_path / "f.cnf")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f.cnf": "old"}


def test_writing_keeps_links_permissions_and_pipes(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(mode=0o600)
    link.symlink_to(real)
    write_dimacs(CLEAN, link)
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, CLEAN_TEXT, 0o600)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_dimacs(CLEAN, pipe)
        assert reader.read() == CLEAN_TEXT


def test_as_cnf_takes_a_formula_or_a_path(tmp_path):
    write_dimacs(CLEAN, tmp_path / "f.cnf")
    assert as_cnf(CLEAN) is CLEAN
    assert as_cnf(str(tmp_path / "f.cnf")).name == "f.cnf"
    with pytest.raises(InputError, match="Cnf or the path"):
        as_cnf([[1]])
